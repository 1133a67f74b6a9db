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
	queries         [ledgerSize]endedQuery
	pins            [ledgerSize]endedPin
}

type endedQuery struct {
	statement *shape.Statement
	took      time.Duration
}

type endedPin struct {
	stack      *callsite.Stack
	held, idle time.Duration
}

func (l *ledger) addQuery(call *Call) {
	l.queries[l.nQueries] = endedQuery{call.Statement, call.Duration}
	l.nQueries++
}

func (l *ledger) addPin(p *Pin) {
	l.pins[l.nPins] = endedPin{p.Stack, p.Held, p.Idle}
	l.nPins++
}

// keepRoomLocked follows each addition of a query, a pin or one of each.
func (c *Conn) keepRoomLocked() {
	if max(c.ledger.nQueries, c.ledger.nPins) >= ledgerSize/2 {
		c.offerLocked()
	}
}

func (c *Conn) offerLocked() {
	if l, g := &c.ledger, c.pool.group.Load(); g.mu.TryLock() {
		l.moveTo(g)
		g.mu.Unlock()
	} else if max(l.nQueries, l.nPins) == ledgerSize {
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
	g.shapes.add(l.queries[:l.nQueries])
	g.stacks.add(l.pins[:l.nPins])
	l.nQueries, l.nPins = 0, 0
}
