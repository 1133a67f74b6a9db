package instrument

import (
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

const ledgerSize = 32

// ledger holds a connection's latest queries and pins until they are added, in
// one go, to its histograms and to the totals by shape and by stack that all
// connections share. So a connection that moves to another core takes little
// memory along. From half full it tries the totals' lock without waiting, and a
// query is not held up by a scrape. Snapshots empty it first, and so are exact.
type ledger struct {
	n       int
	entries [ledgerSize]ending
}

// ending is that of a query, of a pin, or of both at once.
type ending struct {
	statement  *shape.Statement // nil if no query ended
	stack      *callsite.Stack  // nil if no pin did
	took       time.Duration
	held, idle time.Duration
	kind       PinKind
}

// enterLocked notes the end of a query, of a pin or of both. Either may be nil.
func (c *Conn) enterLocked(call *Call, p *Pin) {
	l := &c.ledger
	e := &l.entries[l.n]
	e.statement, e.stack = nil, nil
	if call != nil {
		e.statement, e.took = call.Statement, call.Duration
	}
	if p != nil {
		e.stack, e.held, e.idle, e.kind = p.Stack, p.Held, p.Idle, p.Kind
	}
	if l.n++; l.n < ledgerSize/2 {
		return
	}
	if g := c.pool.group.Load(); g.mu.TryLock() {
		c.settleLocked(g)
	} else if l.n == ledgerSize {
		c.flushLocked()
	}
}

func (c *Conn) flushLocked() {
	if c.ledger.n > 0 {
		g := c.pool.group.Load()
		g.mu.Lock()
		c.settleLocked(g)
	}
}

// settleLocked empties the ledger, and unlocks g as soon as it can.
func (c *Conn) settleLocked(g *group) {
	entries := c.ledger.entries[:c.ledger.n]
	c.ledger.n = 0
	g.shapes.add(entries)
	g.stacks.add(entries)
	g.mu.Unlock()
	for i := range entries {
		e := &entries[i]
		if e.statement != nil {
			observe(&c.counters.Queries[e.statement.Operation], e.took)
		}
		if e.stack != nil {
			observe(&c.counters.Pins[e.kind], e.held)
			c.counters.idle[e.kind].rest += e.idle
		}
	}
}
