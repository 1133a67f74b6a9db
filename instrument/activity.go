package instrument

import (
	"time"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// activity is what a pinned connection is doing. Every instant of a pin is
// charged either to its idle time or to the call in progress.
type activity uint8

const (
	busy    activity = iota // in the driver
	idle                    // in the application
	reading                 // alternating too quickly to time; see rows.go
)

// idleLocked reports whether the time since c.since counts as idle, and how
// long the connection has certainly been unused.
func (c *Conn) idleLocked(now Time) (isIdle bool, stretch time.Duration) {
	switch c.activity {
	case idle:
		return true, now.Sub(c.since)
	case reading:
		if stretch = now.Sub(c.sample.at); c.sample.outside(c.loadStep()) && stretch > quickRow {
			return true, stretch
		}
	}
	return false, 0
}

// advanceLocked charges the time since the last change and starts next.
func (c *Conn) advanceLocked(next activity, now Time) {
	span := now.Sub(c.since)
	if span > longPause && c.untimed != nil {
		c.untimed.judgeSpan(span)
	}
	if isIdle, _ := c.idleLocked(now); isIdle {
		idleFrom := c.since
		if c.current != nil {
			idleFrom = max(idleFrom, c.current.Start) // a reset came before
		}
		c.pin.Idle += now.Sub(idleFrom)
		span = idleFrom.Sub(c.since)
	}
	if c.current != nil {
		c.current.Duration += span
	}
	c.activity, c.since, c.sample.taken, c.untimed = next, now, false, nil
}

// pause reports that control goes back to the application.
func (c *Conn) pause(now Time) {
	c.mu.Lock()
	c.pauseLocked(now)
	c.mu.Unlock()
}

func (c *Conn) pauseLocked(now Time) {
	if c.pin.Kind == PinExec {
		c.advanceLocked(busy, now) // the application has no hold on it
	} else {
		c.advanceLocked(idle, now)
	}
	c.current = nil
}

// resume reports that the application uses the connection for call.
func (c *Conn) resume(call *Call, next activity, now Time) {
	goroutine := goid.Get()
	c.mu.Lock()
	var before *Pin
	if _, stretch := c.idleLocked(now); c.pin.Notes != nil || stretch >= c.pool.settings.Load().LongIdle {
		view := c.viewLocked(now)
		before = &view
	}
	if c.attention.Load() {
		c.attention.Store(false)
	}
	c.advanceLocked(next, now)
	if call != nil && call.Statement != nil {
		c.pin.Statement = call.Statement
	}
	handedOn := c.pin.Goroutine != goroutine
	c.pin.Goroutine = goroutine
	c.mu.Unlock()

	c.current = call
	c.pool.wake()
	if handedOn && c.slot != nil {
		c.hold(goroutine)
	}
	if before != nil && c.pool.seesReturns() {
		canceled := callsite.Capture().SQL.Has(callsite.ViaCancel) && c.contextDone(call)
		c.pool.rules.Resumed(before, Use{Goroutine: goroutine, Canceled: canceled})
	}
}

// contextDone tells a cancellation from Commit and Rollback, which close open rows the same way.
func (c *Conn) contextDone(call *Call) bool {
	return call != nil && call.Ctx.Err() != nil || c.pin.TxStack != nil && c.tx.Ctx.Err() != nil
}
