package instrument

import (
	"database/sql/driver"
	"errors"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// Prepared reports that the call has prepared a statement. The result is for
// [Conn.CloseStmt].
func (call *Call) Prepared() (closed func()) {
	c := call.conn
	c.prepared = true
	c.mu.Lock()
	c.counters.Prepared++
	c.stmts++
	c.mu.Unlock()
	via := &call.Stack.SQL
	if via.Has(callsite.ViaText) {
		call.Skipped()
		return nil
	}
	call.End = c.clock.now()
	if via.Has(callsite.ViaPrepare) && call.Tx == nil {
		closed = c.pool.rules.Prepared(call)
	}
	call.finish(false)
	return closed
}

// CloseStmt closes a statement and reports it. That is no use of the pin:
// database/sql does it after a return, or for another goroutine.
func (c *Conn) CloseStmt(stmt driver.Stmt, closed func()) (err error) {
	wasIdle := c.pinned && c.activity == idle
	if wasIdle {
		now := c.clock.now()
		c.mu.Lock()
		c.advanceLocked(busy, now)
		c.mu.Unlock()
	}
	defer func() { // the driver may panic
		if wasIdle {
			c.pause(c.clock.now())
		}
		c.continued = false
		c.mu.Lock()
		c.stmts--
		if errors.Is(err, driver.ErrBadConn) {
			c.counters.countBad(OpClose, false)
		}
		c.mu.Unlock()
		if closed != nil {
			closed()
		}
	}()
	return stmt.Close()
}
