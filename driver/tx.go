package driver

import (
	"context"
	"database/sql/driver"
	"errors"
	"runtime"
	"strings"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

type tx struct {
	conn  *conn
	inner driver.Tx // nil while the connection's spare is free
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	c.state.Begin(ctx, &c.call, instrument.OpBegin, nil, nil)
	inner, err := c.beginner.BeginTx(ctx, opts)
	if err != nil {
		c.call.Finish(err)
		return nil, err
	}
	t := &c.spareTx
	if t.inner != nil || !c.ownedBySQL(&c.call) {
		t = new(tx)
	}
	t.conn, t.inner = c, inner
	c.call.Began(opts.ReadOnly)
	return t, nil
}

func (t *tx) Commit() error {
	t.conn.state.BeginEnd(&t.conn.call, instrument.Committed)
	return t.ended(t.inner.Commit())
}

func (t *tx) Rollback() error {
	c, outcome := t.conn, instrument.RolledBack
	if callsite.Capture().SQL.Has(callsite.ViaCancel) {
		outcome = instrument.Canceled
	}
	c.state.BeginEnd(&c.call, outcome)
	err := t.ended(t.inner.Rollback())
	// database/sql keeps the connection of a cancelled transaction only if the
	// driver can both reset and validate it. We claim both for every driver.
	if outcome == instrument.Canceled && (c.resetter == nil || c.validator == nil) {
		c.state.Discard()
		if !errors.Is(err, driver.ErrBadConn) {
			return discard{}
		}
	}
	return err
}

func (t *tx) ended(err error) error {
	t.conn.call.Ended(err)
	if t == &t.conn.spareTx {
		t.inner = nil
	}
	return err
}

// discard makes database/sql drop a connection as if it had decided so itself.
// The application never sees it. The pool asks whether it is ErrBadConn, and
// must hear yes. (*Tx).rollback asks too, and must hear no, or it would leave the
// transaction's statements open. So must any wrapper in between: nothing failed.
type discard struct{}

func (discard) Error() string { return "poolwatch: transaction cancelled, connection discarded" }

func (discard) Is(target error) bool {
	if target != driver.ErrBadConn {
		return false
	}
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(f.Function, "errors.") && !strings.HasSuffix(f.Function, ".Is") {
			return strings.HasPrefix(f.Function, "database/sql.") && f.Function != "database/sql.(*Tx).rollback"
		}
	}
}
