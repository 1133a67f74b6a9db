package detect

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

const (
	// maxTallies bounds the shapes counted in one scope, and maxPools its pools.
	maxTallies = 1024
	maxPools   = 64
)

// book is a scope's record of its queries.
type book struct {
	pools   []poolUse
	tallies []tally
	written map[string]write

	timeline
	lane  lane // of the goroutine that came last
	lanes map[int64]lane
	marks map[markKey]mark

	gap      time.Duration // before the last query
	streamed time.Duration // in all, reading rows after the first
	pass     int64         // counts retries, pages, chunks and polls
	retried  int64         // the last pass that was a retry
	jobs     int64         // taken from a queue
	holdOff  int64         // new shapes to let pass before another try at making room

	// It comes last so that the garbage collector need not read it.
	index [2 * maxTallies]uint16 // 1-based positions in tallies, by open addressing
}

// poolUse is what a scope did on one pool.
type poolUse struct {
	detector *Detector
	queries  int64
	time     time.Duration
	slowest  struct {
		took      time.Duration
		stack     *callsite.Stack
		statement *shape.Statement
	}
}

type tallyKey struct {
	detector *Detector
	shape    uint64
}

var books = sync.Pool{New: func() any { return new(book) }}

func (b *book) recycle() {
	clear(b.pools)
	clear(b.tallies)
	clear(b.lanes)
	clear(b.marks)
	pools, tallies, lanes, marks := b.pools[:0], b.tallies[:0], b.lanes, b.marks
	*b = book{} // in place: a literal with fields is built on the stack and copied
	b.pools, b.tallies, b.lanes, b.marks = pools, tallies, lanes, marks
	books.Put(b)
}

// record notes a statement or a failure. Its results are those of noteTables.
func (b *book) record(d *Detector, call *instrument.Call, goroutine int64) (string, *callsite.Stack) {
	var r run
	r.set(d, call)
	b.follow(&r, goroutine)
	if call.IsStatement() {
		b.count(&r)
	}
	if call.Code != "" {
		// What follows a failure may be its retry. Class 40 is a rollback.
		b.retry(call.Tx != nil || strings.HasPrefix(call.Code, "40"))
		return "", nil
	}
	b.tallyRun(&r)
	if role := d.pool.Settings().Role; role != "" {
		return b.noteTables(role, call)
	}
	return "", nil
}

// follow puts the run on the timelines of the scope and of its goroutine.
func (b *book) follow(r *run, goroutine int64) {
	b.enter(goroutine)
	b.gap = b.add(r)
	b.lane.add(r)
}

func (b *book) count(r *run) {
	d := r.detector
	i := slices.IndexFunc(b.pools, func(u poolUse) bool { return u.detector == d })
	if i < 0 {
		if i = len(b.pools); i == maxPools {
			d.pool.Overflow(instrument.LimitScopeShapes)
			return
		}
		b.pools = append(b.pools, poolUse{detector: d})
	}
	u := &b.pools[i]
	u.queries++
	u.time += r.took
	if r.took >= u.slowest.took && !r.allows(OverBudget) && !r.stack.Migration {
		u.slowest.took, u.slowest.stack, u.slowest.statement = r.took, r.stack, r.statement
	}
	if r.rows > 1 {
		b.streamed += r.end.Sub(r.start) - r.answered
	}
}

// tallyOf returns the tally for key, made if need be, or nil if there is no room.
func (b *book) tallyOf(key tallyKey) *tally {
	if at := *b.slot(key); at != 0 {
		return &b.tallies[at-1]
	}
	if len(b.tallies) == maxTallies && !b.makeRoom() {
		key.detector.pool.Overflow(instrument.LimitScopeShapes)
		return nil
	}
	// Spare capacity is kept zero, so a new tally needs little written.
	n := len(b.tallies)
	b.tallies = slices.Grow(b.tallies, 1)[:n+1]
	b.tallies[n].key, b.tallies[n].order = key, int32(n)
	*b.slot(key) = uint16(n + 1)
	return &b.tallies[n]
}

// slot returns where the index has the key, or else where it would.
func (b *book) slot(key tallyKey) *uint16 {
	for i := key.shape; ; i++ {
		if at := &b.index[i%uint64(len(b.index))]; *at == 0 || b.tallies[*at-1].key == key {
			return at
		}
	}
}

// makeRoom drops the shapes that ran once. If that frees little it is not
// tried again for a while, so that its cost stays constant per query.
func (b *book) makeRoom() bool {
	if b.holdOff--; b.holdOff > 0 {
		return false
	}
	b.tallies = slices.DeleteFunc(b.tallies, func(t tally) bool {
		if t.runs == 1 {
			t.key.detector.pool.Overflow(instrument.LimitScopeShapes)
		}
		return t.runs == 1
	})
	clear(b.index[:])
	for i := range b.tallies {
		*b.slot(b.tallies[i].key) = uint16(i + 1)
	}
	b.holdOff = int64(len(b.tallies) - maxTallies/2)
	return len(b.tallies) < maxTallies
}
