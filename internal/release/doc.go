// Package release has the one atomic operation that sync/atomic lacks: a store
// that publishes what was written before it, and is no barrier to later loads.
// On amd64 the barrier is nearly all the cost of an atomic store.
package release
