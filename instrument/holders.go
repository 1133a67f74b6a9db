package instrument

import (
	"sync/atomic"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/internal/release"
)

// holders tells, without a lock, whether a goroutine holds a transaction or
// rows. It seldom does when asked, and only then are the pins looked for. A slot
// has the goroutine's id above a few bits of its pool's. A bucket is one cache
// line; a holder that finds its bucket full is left out.
var holders [1024][8]atomic.Uint64

const poolBits = 16

func bucketOf(goroutine int64) *[8]atomic.Uint64 {
	return &holders[uint64(goroutine)%uint64(len(holders))]
}

func holderKey(goroutine int64, p *Pool) uint64 { return uint64(goroutine)<<poolBits | uint64(p.id) }

// hold lists c under the goroutine that is using it.
func (c *Conn) hold(goroutine int64) {
	c.unhold()
	bucket, key := bucketOf(goroutine), holderKey(goroutine, c.pool)
	for i := range bucket {
		if slot := &bucket[i]; slot.Load() == 0 && slot.CompareAndSwap(0, key) {
			c.slot = slot
			break
		}
	}
	if s := c.pin.Tag.Scope; s != nil && (c.slot == nil || goroutine != s.owner) {
		c.countInScope()
	}
}

func (c *Conn) unhold() {
	if c.slot != nil {
		release.Store(c.slot, 0)
		c.slot = nil
	}
}

func (c *Conn) countInScope() {
	if !c.counted {
		c.counted = true
		c.pin.Tag.Scope.held.Add(1)
	}
}

// mayHold reports whether the goroutine is listed for the pool.
func (p *Pool) mayHold(goroutine int64) bool { return lists(holderKey(goroutine, p), 0) }

// lists reports whether some slot equals key but for the bits in ignored.
func lists(key, ignored uint64) bool {
	b := bucketOf(int64(key >> poolBits))
	// Most buckets are empty, which shows without a branch for each slot.
	if b[0].Load()|b[1].Load()|b[2].Load()|b[3].Load()|b[4].Load()|b[5].Load()|b[6].Load()|b[7].Load() == 0 {
		return false
	}
	for i := range b {
		if b[i].Load()&^ignored == key {
			return true
		}
	}
	return false
}

// Holding returns the transactions and rows, in any pool, that the calling
// goroutine was the last to use.
func Holding() (pins []Pin) {
	goroutine := goid.Get()
	if !listed(goroutine) {
		return nil
	}
	for _, p := range Pools() {
		if p.mayHold(goroutine) {
			pins = append(pins, p.heldBy(goroutine)...)
		}
	}
	return pins
}

// listed reports whether the goroutine is listed for any pool.
func listed(goroutine int64) bool { return lists(uint64(goroutine)<<poolBits, 1<<poolBits-1) }

func (p *Pool) heldBy(goroutine int64) []Pin {
	return p.pinsWhere(func(pin *Pin) bool { return pin.Goroutine == goroutine && pin.Blocks() })
}

// pinsWhere returns the pins that match. It calls match under the connection's lock.
func (p *Pool) pinsWhere(match func(*Pin) bool) (pins []Pin) {
	if !p.seesReturns() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.mu.Lock()
		if c.pinnedLocked() && match(&c.pin) {
			pins = append(pins, c.viewLocked(Now()))
		}
		c.mu.Unlock()
	}
	return pins
}
