package driver

import (
	"database/sql/driver"

	"github.com/poolwatch/poolwatch/instrument"
)

type rows struct {
	optionalRows
	cancel deadline // a query's time limit covers its rows
	spare  bool     // this is its connection's, and is used again
	inUse  bool
	call   instrument.Call
	scanner
}

// freeRows returns memory for a query.
func (c *conn) freeRows() *rows {
	r := &c.spareRows
	if r.spare = true; r.inUse {
		r = new(rows)
	}
	r.inUse = true
	return r
}

func (r *rows) open(c *conn, inner driver.Rows) driver.Rows {
	r.inner = inner
	r.call.Opened()
	if r.spare && !c.ownedBySQL(&r.call) {
		r = r.moveOut()
	}
	return r.variant()
}

// moveOut gives up the spare for memory that nobody else will use.
func (r *rows) moveOut() *rows {
	own := &rows{optionalRows: r.optionalRows, cancel: r.cancel, inUse: true}
	r.call.MoveTo(&own.call)
	r.cancel = nil
	r.release()
	return own
}

func (r *rows) release() {
	r.cancel.release()
	r.inUse, r.cancel = false, nil
	if r.spare {
		r.inner, r.scanner = nil, scanner{}
	}
}

func (r *rows) Columns() []string { return r.inner.Columns() }

func (r *rows) Next(dest []driver.Value) error {
	r.call.EnterRows()
	err := r.expired()
	if err == nil {
		err = r.inner.Next(dest)
	}
	if err != nil {
		r.call.LeaveRows(err)
		return err
	}
	r.call.LeaveRow()
	return nil
}

// expired keeps an enforced deadline from depending on how many rows the driver
// happens to have buffered.
func (r *rows) expired() error {
	if r.cancel == nil {
		return nil
	}
	return r.call.Ctx.Err()
}

func (r *rows) Close() error {
	if !r.inUse {
		return r.inner.Close()
	}
	r.call.EnterRows()
	err := r.inner.Close()
	r.call.Closed(err)
	r.release()
	return err
}

func (r *rows) NextResultSet() error {
	r.call.EnterRows()
	err := r.optionalRows.NextResultSet()
	r.call.LeaveRows(err)
	return err
}
