package instrument

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/release"
	"github.com/poolwatch/poolwatch/shape"
)

// Conn follows one connection. Its methods report calls on the driver, and
// like those they never overlap: whoever is in one is the owner.
type Conn struct {
	pool *Pool

	// Only the owner uses these.
	direct      bool
	untimedFrom int64 // the row at which untimed reading began
	pinned      bool
	counted     bool            // in its scope; see [Scope.Pins]
	first       bool            // the call that made the pin has yet to reach the driver
	continued   bool            // the next call is part of the same statement
	carried     Time            // when that statement began
	prepared    bool            // in this pin, so that closing statements may follow its last call
	waited      bool            // or dialled, for this pin
	readOnly    bool            // the transaction was declared so
	canceled    bool            // the last failure came with its context done
	broken      bool            // the driver said so, or we made database/sql believe it
	validated   bool            // IsValid was the last call
	openRows    int             // result sets
	rowsFrom    *callsite.Stack // of the first of them
	handoffs    int64           // the pool's, when dialled for a waiter; else -1
	current     *Call           // is charged for busy time
	untimed     *Call           // reads rows without the clock; see rows.go
	slot        *atomic.Uint64  // in holders
	clock       stopwatch

	step      uint32      // odd inside Next; see rows.go
	attention atomic.Bool // sends the next row through the slow path

	// Between pins the owner writes pin, activity and since freely. Storing the
	// new pin's number, shifted left, in published lets others read them, until
	// ended catches up. The lowest bit then publishes opening. That takes no
	// locked instruction, where a mutex takes two.
	published atomic.Uint64
	opening   *shape.Statement // of the pin's first call

	mu       sync.Mutex
	pin      Pin
	ended    uint64 // the number of the last pin that did
	activity activity
	since    Time // when activity began
	sample   sample
	returned Time // when the last pin ended
	ledger   ledger
	stmts    int64 // open on the driver
	counters Counters

	tx Tx // only the owner writes it; it lies apart from what every query uses
}

// Checkout reports that the connection is leaving the pool, before its reset.
func (c *Conn) Checkout(ctx context.Context, stack *callsite.Stack) { c.checkout(ctx, stack, true) }

// Reset reports the result of the reset that follows [Conn.Checkout].
func (c *Conn) Reset(ctx context.Context, err error) {
	if err != nil || c.canceled || c.pin.Kind == PinConn {
		c.reset(ctx, err)
	}
}

func (c *Conn) reset(ctx context.Context, err error) {
	if err == nil {
		c.canceled = false
	} else if bad, _ := c.fail(ctx, OpReset, err); bad {
		c.dropPin() // the application never gets this connection
		return
	}
	if c.pin.Kind == PinConn {
		c.first = false
		c.pause(c.clock.now())
	}
}

// checkout makes a pin. Reused says that the connection is being reset, and so is not new.
func (c *Conn) checkout(ctx context.Context, stack *callsite.Stack, reused bool) {
	if c.pinned {
		c.dropPin()
		c.pool.missedReturn()
	}
	p := &c.pin
	p.Stack, p.Ctx, c.opening = stack, ctx, nil
	c.pool.readTag(ctx, &p.Tag)
	now, goroutine := c.clock.now(), goid.Get()
	p.seq++
	p.Kind, p.Start, p.Idle, p.Goroutine, p.HoldsSession = kindOf(&stack.SQL), now, 0, goroutine, false
	c.activity, c.since, c.pinned = busy, now, true
	if p.Kind == PinRows && scansPromptly(stack) {
		c.activity = reading
		c.stepIn()
	}
	c.first, c.continued, c.prepared, c.waited, c.validated = true, false, false, false, false
	if s := p.Tag.Scope; s != nil {
		s.readRoute(goroutine)
		if p.Kind == PinConn {
			c.countInScope()
		}
	}
	release.Store(&c.published, p.seq<<1)
	c.pool.wake()
	if c.pool.mayHold(goroutine) {
		c.tellNested()
	}
	switch line := stack.SQL.ConnLine; {
	case !reused:
	case line == c.pool.branches.Handoff && line != 0:
		c.pool.handoffs.Add(1)
		c.countWait()
	case !c.pool.reuses.Load():
		c.pool.reuses.Store(true)
	}
}

func (c *Conn) tellNested() {
	for _, held := range c.pool.heldBy(c.pin.Goroutine) {
		if held.conn != c {
			c.pool.rules.Nested(&held, &c.pin)
		}
	}
}

func kindOf(call *callsite.SQLCall) PinKind {
	switch {
	case call.Has(callsite.ViaDBConn | callsite.ViaConn):
		return PinConn
	case call.Has(callsite.ViaDBBegin):
		return PinTx
	case call.Has(callsite.ViaDBQuery | callsite.ViaStmtQuery):
		return PinRows
	}
	return PinExec
}

// ensurePin makes the pin of a checkout that came with no reset: the first of
// a connection that the opener dialled, or one that a wrapper hid.
func (c *Conn) ensurePin(ctx context.Context, stack *callsite.Stack) {
	const takesConn = callsite.ViaDBExec | callsite.ViaDBQuery | callsite.ViaDBBegin
	if c.pinned && (c.continued || c.pool.seesReturns() || !stack.SQL.Has(takesConn)) {
		return
	}
	if kindOf(&stack.SQL) == PinConn {
		c.checkout(context.Background(), stack, false) // the Conn was taken earlier, under some other context
		c.first = false
	} else {
		c.checkout(ctx, stack, false)
	}
	if c.handoffs == c.pool.handoffs.Load() {
		c.countWait()
	}
	c.handoffs = -1
}

func (c *Conn) countWait() {
	c.waited = true
	c.mu.Lock()
	c.counters.Waits++
	c.mu.Unlock()
}

// Raw reports that the application took the driver's own connection. The end
// of that use cannot be seen, so it lasts until the next call.
func (c *Conn) Raw() {
	c.ensurePin(context.Background(), callsite.Capture())
	c.resume(nil, busy, c.clock.now())
}

// Direct reports whether database/sql holds the connection with no wrapper in between.
func (c *Conn) Direct() bool { return c.direct }

// Return reports that the connection is going back to the pool, and whether
// the driver calls it valid. It may come without a checkout.
func (c *Conn) Return(valid bool) {
	c.validated, c.broken = true, !valid
	c.pool.sawReturn()
	if c.pinned {
		c.endPin()
	}
}

func (c *Conn) endPin() {
	now := c.clock.now()
	c.mu.Lock()
	c.endPinLocked(now)
	c.enterLocked(nil, &c.pin)
	c.mu.Unlock()
	c.pinEnded()
}

func (c *Conn) endPinLocked(now Time) {
	c.advanceLocked(busy, now)
	p := &c.pin
	p.Held = now.Sub(p.Start)
	c.returned, c.ended = now, p.seq
}

// pinnedLocked reports whether there is a pin for others than the owner to read.
func (c *Conn) pinnedLocked() bool { return c.published.Load()>>1 > c.ended }

// pinEnded tells of the pin that endPinLocked ended, and lets go of it.
func (c *Conn) pinEnded() {
	p := &c.pin
	if p.Statement == nil {
		p.Statement = c.opening
	}
	if p.Notes != nil {
		c.pool.rules.Released(p)
	}
	for _, o := range onPin.All() {
		if p.Held >= o.ShortestPin {
			o.PinEnded(p)
		}
	}
	c.forgetPin()
}

// dropPin ends the pin without a trace.
func (c *Conn) dropPin() {
	c.mu.Lock()
	c.ended = c.pin.seq
	c.mu.Unlock()
	c.forgetPin()
}

// forgetPin keeps an idle connection from holding a request's memory.
func (c *Conn) forgetPin() {
	p := &c.pin
	if c.counted {
		p.Tag.Scope.held.Add(-1)
	}
	c.unhold()
	p.Ctx, p.Tag, p.Statement, p.TxStack, p.Notes = nil, Tag{}, nil, nil, nil
	c.pinned, c.counted = false, false
	c.first, c.readOnly, c.openRows, c.current, c.untimed = false, false, 0, nil, nil
}
