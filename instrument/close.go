package instrument

import (
	"database/sql/driver"
	"errors"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// Discard notes that database/sql is being made to drop the connection.
func (c *Conn) Discard() { c.broken = true }

// Close closes the connection and reports it. Lost says that the driver
// already knew it to be unusable.
func (c *Conn) Close(conn driver.Conn, lost bool) error {
	p := c.pool
	via := &callsite.Capture().SQL
	reason := c.reason(via, lost)
	switch {
	case !c.pinned:
	case p.seesReturns():
		c.endPin()
	default:
		c.dropPin()
	}
	c.mu.Lock()
	c.flushLocked()
	c.mu.Unlock()
	var err error
	defer func() { // the driver may panic
		p.remove(c, reason, errors.Is(err, driver.ErrBadConn))
		p.rules.Closed(reason)
	}()
	err = conn.Close()
	return err
}

func (c *Conn) reason(via *callsite.SQLCall, lost bool) Reason {
	surplus := via.PutLine != 0 && via.PutLine == c.pool.branches.Surplus
	// putConn asks IsValid unless it already has an ErrBadConn.
	rejected := via.PutLine != 0 && !surplus && !c.validated && c.pool.seesReturns()
	switch {
	case lost || rejected || c.broken && !surplus:
		if c.canceled {
			return ClosedCanceled
		}
		return ClosedBad
	case via.Has(callsite.ViaDBClose) || c.pool.closed.Load():
		return ClosedPool
	case surplus || via.Has(callsite.ViaSetIdle|callsite.ViaOpener):
		return ClosedIdleLimit
	case via.Has(callsite.ViaCleaner):
		return ClosedExpired
	case via.ConnLine != 0 || via.PutLine != 0 && c.validated && c.pool.branches.Surplus != 0:
		return ClosedLifetime
	}
	return ClosedUnknown
}

func (p *Pool) remove(c *Conn, reason Reason, bad bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.conns[c]; !ok {
		return
	}
	delete(p.conns, c)
	p.counters.add(&c.counters, 1) // no lock: its ledger is empty, so nobody else writes them
	if bad {
		p.counters.countBad(OpClose, false)
	}
	if reason == ClosedExpired && p.db != nil {
		p.expired++ // the next Stats tells which
	} else {
		p.counters.Closed[reason]++
	}
	p.moved = max(p.moved, c.returned)
	p.handoffsAtClose = p.handoffs.Load()
}
