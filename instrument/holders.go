package instrument

import (
	"sync/atomic"

	"github.com/petermattis/goid"
)

// holders finds the transactions and rows of a goroutine without a lock. A
// bucket is one cache line; a holder that finds its bucket full is left out.
var holders [1024][8]atomic.Pointer[Conn]

func bucketOf(goroutine int64) *[8]atomic.Pointer[Conn] {
	return &holders[uint64(goroutine)%uint64(len(holders))]
}

// hold lists c under the goroutine that is using it.
func (c *Conn) hold(goroutine int64) {
	c.unhold()
	bucket := bucketOf(goroutine)
	for i := range bucket {
		if slot := &bucket[i]; slot.Load() == nil && slot.CompareAndSwap(nil, c) {
			c.slot = slot
			break
		}
	}
	if s := c.pin.Tag.Scope; s != nil && (c.slot == nil || goroutine != s.owner) {
		c.countInScope()
	}
}

func (c *Conn) countInScope() {
	if !c.counted {
		c.counted = true
		c.pin.Tag.Scope.held.Add(1)
	}
}

func (c *Conn) unhold() {
	if c.slot != nil {
		c.slot.Store(nil)
		c.slot = nil
	}
}

// Holding returns the transactions and rows, in any pool, that the calling
// goroutine was the last to use.
func Holding() []Pin { return holding(goid.Get()) }

func holding(goroutine int64) (pins []Pin) {
	bucket := bucketOf(goroutine)
	for i := range bucket {
		if c := bucket[i].Load(); c != nil {
			pins = c.appendIfHeld(pins, goroutine)
		}
	}
	return pins
}

func (c *Conn) appendIfHeld(pins []Pin, goroutine int64) []Pin {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinnedLocked() && c.pin.Goroutine == goroutine && c.pin.Blocks() && c.pool.seesReturns() {
		pins = append(pins, c.viewLocked(Now()))
	}
	return pins
}
