//go:build gc && !purego && !race

package release

import (
	"sync/atomic"
	"unsafe"
)

// Store sets *p to v. On amd64 every store is ordered after those before it, and
// the call keeps the compiler from moving any across.
//
//go:noinline
func Store(p *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(p)) = v }
