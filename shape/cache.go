package shape

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	maxEntries = 8192
	maxBytes   = 6 << 20
	slotCount  = 4 * maxEntries
	window     = 8 // slots in which one key may lie
	maxUses    = 3 // sweeps that an entry survives without a hit

	stringHeader = int(unsafe.Sizeof(""))
)

// An entry is a Statement with what the cache needs, in one allocation.
type entry struct {
	key  uint64
	uses atomic.Int32 // stops at maxUses, so that a hot entry is only read
	size int32        // bytes held outside the entry
	Statement
	tables [2]string // backs Reads and Writes where they fit
}

// newEntry returns an entry and a copy of text. A short text shares the entry's allocation.
func newEntry(text []byte) (*entry, string) {
	const short = 136 // fills a size class of whole cache lines
	if len(text) > short {
		return &entry{size: int32(len(text))}, string(text)
	}
	e := new(struct {
		entry
		text [short]byte
	})
	e.size = short
	return &e.entry, unsafe.String(&e.text[0], copy(e.text[:], text))
}

// cost is the entry's heap use, with an eighth for the allocator's rounding.
func (e *entry) cost() int { return (int(unsafe.Sizeof(*e)) + int(e.size)) * 9 / 8 }

// A cache knows a text by a randomly seeded 64-bit hash. It never holds the
// text, so it keeps no literal alive and a long text costs no more room than a
// short one.
type cache struct {
	slots [slotCount]atomic.Pointer[entry]
	// seen holds fingerprints of recent misses. Only a text that comes again
	// is admitted, so one-off texts evict nothing.
	seen [maxEntries][4]atomic.Uint32

	mu                   sync.Mutex // serialises writes to slots; never waited for
	hand, entries, bytes int
}

var statements cache

// Lookup is [Parse] behind a process-wide cache of under 8 MB, which a text
// enters when it is seen again. A hit takes no lock and allocates nothing.
// Lookup keeps no reference to sql. The result is shared: do not change it.
func Lookup(d Dialect, sql string) *Statement { return statements.lookup(d, sql) }

func (c *cache) lookup(d Dialect, sql string) *Statement {
	key := hashText(sql) + uint64(d)
	for i := range uint64(window) {
		if e := c.slots[(key+i)%slotCount].Load(); e != nil && e.key == key {
			if n := e.uses.Load(); n < maxUses {
				e.uses.Store(n + 1)
			}
			return &e.Statement
		}
	}
	e := describe(d, sql)
	e.key = key
	if c.seenBefore(key) && c.mu.TryLock() {
		c.admitLocked(e)
		c.mu.Unlock()
	}
	return &e.Statement
}

func (c *cache) seenBefore(key uint64) bool {
	set, mark := &c.seen[key%maxEntries], uint32(key>>32)
	for i := range set {
		if set[i].Load() == mark {
			return true
		}
	}
	// With a fixed choice, texts that take turns could erase each other for ever.
	set[rand.N(len(set))].Store(mark)
	return false
}

func (c *cache) admitLocked(e *entry) {
	for c.entries >= maxEntries || c.bytes+e.cost() > maxBytes {
		c.hand = (c.hand + 1) % slotCount
		c.ageLocked(&c.slots[c.hand])
	}
	var free *atomic.Pointer[entry]
	for i := range uint64(window) {
		slot := &c.slots[(e.key+i)%slotCount]
		if old := slot.Load(); old == nil && free == nil {
			free = slot
		} else if old != nil && old.key == e.key {
			return
		}
	}
	if free == nil {
		c.ageLocked(&c.slots[(e.key+rand.Uint64N(window))%slotCount]) // room for a later try
		return
	}
	free.Store(e)
	c.entries++
	c.bytes += e.cost()
}

// ageLocked takes one use from the slot's entry, or evicts it if it has none.
func (c *cache) ageLocked(slot *atomic.Pointer[entry]) {
	if e := slot.Load(); e != nil && e.uses.Add(-1) < 0 {
		slot.Store(nil)
		c.entries--
		c.bytes -= e.cost()
	}
}
