// Package instrument keeps the state of every pool: its connections, who holds
// them, and its counters. The driver package feeds it, the detect package
// judges it, and exporters read it through [Snapshots] and [Observe].
//
// Applications need it only to write an exporter.
//
// Locks are taken in the order registry, pool, connection, totals. No hook
// runs under any of them.
package instrument
