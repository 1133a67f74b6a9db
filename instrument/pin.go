package instrument

import (
	"context"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

// Pin is one checkout of a connection, from leaving the pool to returning.
type Pin struct {
	// Pool owns the connection.
	Pool *Pool
	// Conn numbers the connection within its pool, from 1.
	Conn int64
	// Kind says what took it.
	Kind PinKind
	// Start is when the connection left the pool.
	Start Time
	// Held is how long ago that was, and Idle the part of it in which the
	// application was not using the connection.
	Held, Idle time.Duration
	// Busy is set while the application is using it. Otherwise it has been
	// idle for IdleFor.
	Busy    bool
	IdleFor time.Duration
	// Reading is set while rows are read too quickly to time. Busy is then a
	// guess until the watchdog has looked.
	Reading bool
	// Stack, Ctx and Tag are those of the call that took the connection; Ctx
	// and Tag are a transaction's while one is open.
	Stack *callsite.Stack
	Ctx   context.Context
	Tag   Tag
	// Goroutine is the one that used the connection last.
	Goroutine int64
	// Statement is the last one sent, or nil.
	Statement *shape.Statement
	// TxStack is where the open transaction began, or nil if there is none.
	TxStack *callsite.Stack
	// Txs counts the transactions that the connection has begun.
	Txs int64
	// HoldsSession is set once a statement took a session lock or listened.
	HoldsSession bool
	// Notes belongs to the rules; see [Pin.Annotate].
	Notes any

	conn *Conn
	seq  uint64 // tells this pin from later ones of conn
}

// Blocks reports whether the pin is a transaction or rows, as opposed to a
// single call or a Conn that is held on purpose.
func (p *Pin) Blocks() bool { return p.TxStack != nil || p.Kind == PinRows }

// Site returns where the transaction began, or else where the pin did.
func (p *Pin) Site() *callsite.Stack {
	if p.TxStack != nil {
		return p.TxStack
	}
	return p.Stack
}

// Annotate gives the pin these notes unless it has some, and returns those it
// has. From then on the rules hear of its uses and its end. The result is nil
// if the pin has ended.
func (p *Pin) Annotate(notes any) any {
	c := p.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pinnedLocked() || c.pin.seq != p.seq {
		return nil
	}
	if c.pin.Notes == nil {
		c.pin.Notes = notes
	}
	c.attention.Store(true)
	return c.pin.Notes
}

// viewLocked returns the pin as it stands at now.
func (c *Conn) viewLocked(now Time) Pin {
	p := c.pin
	now = max(now, c.since)
	p.Held = now.Sub(p.Start)
	if p.Statement == nil && c.published.Load()&1 != 0 {
		p.Statement = c.opening
	}
	if p.TxStack != nil {
		p.Ctx, p.Tag = c.tx.Ctx, c.tx.Tag
	}
	idle, stretch := c.idleLocked(now)
	p.Busy, p.IdleFor, p.Reading = !idle, stretch, c.activity == reading && c.loadStep()%2 == 0
	if idle {
		p.Idle += now.Sub(c.since)
	}
	return p
}
