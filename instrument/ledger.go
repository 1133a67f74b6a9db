package instrument

import (
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

const ledgerSize = 32

// ledger holds a connection's latest queries and pins until they are added, in
// one go, to the totals by shape and by stack that all connections share. From
// half full it tries their lock without waiting, so a query is not held up by a
// scrape. Snapshots empty it first, and so are exact.
type ledger struct {
	nQueries, nPins int
	queries         [ledgerSize]struct {
		statement *shape.Statement
		took      time.Duration
	}
	pins [ledgerSize]struct {
		stack      *callsite.Stack
		held, idle time.Duration
	}
}

func (c *Conn) noteQueryLocked(call *Call) {
	l := &c.ledger
	q := &l.queries[l.nQueries]
	q.statement, q.took = call.Statement, call.Duration
	if l.nQueries++; l.nQueries >= ledgerSize/2 {
		c.offerLocked(l.nQueries)
	}
}

func (c *Conn) notePinLocked(p *Pin) {
	l := &c.ledger
	e := &l.pins[l.nPins]
	e.stack, e.held, e.idle = p.Stack, p.Held, p.Idle
	if l.nPins++; l.nPins >= ledgerSize/2 {
		c.offerLocked(l.nPins)
	}
}

func (c *Conn) offerLocked(used int) {
	if g := c.pool.group.Load(); g.mu.TryLock() {
		c.ledger.moveTo(g)
		g.mu.Unlock()
	} else if used == ledgerSize {
		c.flushLocked()
	}
}

func (c *Conn) flushLocked() {
	if l := &c.ledger; l.nQueries+l.nPins > 0 {
		g := c.pool.group.Load()
		g.mu.Lock()
		defer g.mu.Unlock()
		l.moveTo(g)
	}
}

func (l *ledger) moveTo(g *group) {
	for _, q := range l.queries[:l.nQueries] {
		g.shapes.add(q.statement, q.took)
	}
	for _, p := range l.pins[:l.nPins] {
		g.stacks.add(p.stack, p.held, p.idle)
	}
	l.nQueries, l.nPins = 0, 0
}
