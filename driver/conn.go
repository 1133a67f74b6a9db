package driver

import (
	"context"
	"database/sql/driver"
	"sync/atomic"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

// conn has every optional method; variants.go hides those whose absence it cannot
// imitate. database/sql never overlaps calls on a connection or on its
// statements, rows and transaction, so nothing here needs a lock.
type conn struct {
	raw driver.Conn
	calls
	state  *instrument.Conn
	pool   *instrument.Pool
	hooks  *atomic.Pointer[Hooks]
	closed func() // may be nil

	// Reused, so that a query allocates nothing.
	call      instrument.Call
	spareRows rows
	spareTx   tx
}

// Unwrap returns the driver's own connection if v is a decorated one, and
// otherwise v. It is for use inside (*sql.Conn).Raw.
func Unwrap(v any) any {
	if d, ok := v.(interface{ decorated() *conn }); ok {
		c := d.decorated()
		c.state.Raw()
		return Unwrap(c.raw)
	}
	return v
}

func (c *conn) decorated() *conn { return c }

// ResetSession is how a checkout shows.
func (c *conn) ResetSession(ctx context.Context) (err error) {
	c.state.Checkout(ctx, callsite.Capture())
	if c.resetter != nil {
		if guard := c.hooks.Load().Guard; guard != nil {
			err = guard.Reset(ctx, c.resetter)
		} else {
			err = c.resetter.ResetSession(ctx)
		}
	}
	c.state.Reset(ctx, err)
	return err
}

// IsValid is how a return shows.
func (c *conn) IsValid() bool {
	valid := c.validator == nil || c.validator.IsValid()
	if guard := c.hooks.Load().Guard; guard != nil {
		valid = valid && guard.Keep(c.raw)
	}
	c.state.Return(valid)
	return valid
}

func (c *conn) Close() error {
	if c.closed != nil {
		defer c.closed()
	} else if !c.state.Direct() && callsite.Capture().SQL.Has(callsite.ViaDBClose) {
		defer func() { go c.pool.Close() }() // the wrapper around us may not close our connector
	}
	lost := c.hooks.Load().Lost
	return c.state.Close(c.raw, lost != nil && lost(c.raw))
}

func (c *conn) Ping(ctx context.Context) (err error) {
	c.state.Begin(ctx, &c.call, instrument.OpPing, nil, nil)
	if c.pinger != nil {
		err = c.pinger.Ping(ctx)
	}
	c.call.Finish(err)
	return err
}

// CheckNamedValue answers ErrSkip for a driver without a checker, which sends
// database/sql down the path it would have taken.
func (c *conn) CheckNamedValue(v *driver.NamedValue) error {
	if c.checker == nil {
		return driver.ErrSkip
	}
	return c.checker.CheckNamedValue(v)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	ctx, cancel := c.limit(ctx)
	c.state.Begin(ctx, &c.call, instrument.OpExec, shape.Lookup(c.pool.Settings().Dialect, query), args)
	result, err := c.execer.ExecContext(ctx, query, args)
	finishText(&c.call, err)
	cancel.release()
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	r := c.freeRows()
	ctx, r.cancel = c.limit(ctx)
	c.state.Begin(ctx, &r.call, instrument.OpQuery, shape.Lookup(c.pool.Settings().Dialect, query), args)
	inner, err := c.queryer.QueryContext(ctx, query, args)
	if err != nil {
		finishText(&r.call, err)
		r.release()
		return nil, err
	}
	return r.open(c, inner), nil
}

// finishText ends a call that the driver may decline.
func finishText(call *instrument.Call, err error) {
	if err == driver.ErrSkip { //nolint:errorlint // as database/sql compares
		call.Skipped()
	} else {
		call.Finish(err)
	}
}

// ownedBySQL reports whether only database/sql will see the result of the call.
// It forgets what it has closed, so only then may the memory be used again.
func (c *conn) ownedBySQL(call *instrument.Call) bool {
	return c.state.Direct() && !call.Stack.SQL.Has(callsite.ViaRaw)
}
