//go:build !amd64 || !gc || purego || race

package release

import "sync/atomic"

// Store sets *p to v.
func Store(p *atomic.Uint64, v uint64) { p.Store(v) }
