package driver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/ngrok/sqlmw"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// recorder is an interceptor that logs what it is shown, and marks the contexts
// and wraps the rows that it returns.
type recorder struct{ *fake }

type markedRows struct {
	driver.Rows
	mark string
}

func (r recorder) saw(ctx context.Context, method string, args ...any) context.Context {
	r.logf("interceptor %s %s %v", method, describeContext(ctx), args)
	return context.WithValue(ctx, callKey{}, fmt.Sprint(method, ctx.Value(callKey{})))
}

func (r recorder) ConnectorConnect(ctx context.Context, c driver.Connector) (driver.Conn, error) {
	return c.Connect(r.saw(ctx, "ConnectorConnect"))
}

func (r recorder) ConnPing(ctx context.Context, c driver.Pinger) error {
	return c.Ping(r.saw(ctx, "ConnPing"))
}

func (r recorder) ConnBeginTx(ctx context.Context, c driver.ConnBeginTx, opts driver.TxOptions) (context.Context, driver.Tx, error) {
	return sqlmw.NullInterceptor{}.ConnBeginTx(r.saw(ctx, "ConnBeginTx", opts), c, opts)
}

func (r recorder) ConnPrepareContext(ctx context.Context, c driver.ConnPrepareContext, query string) (context.Context, driver.Stmt, error) {
	return sqlmw.NullInterceptor{}.ConnPrepareContext(r.saw(ctx, "ConnPrepareContext", query), c, query+" -- changed")
}

func (r recorder) ConnExecContext(ctx context.Context, c driver.ExecerContext, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.ExecContext(r.saw(ctx, "ConnExecContext", query, describeArgs(args)), query, args)
}

func (r recorder) ConnQueryContext(ctx context.Context, c driver.QueryerContext, query string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	ctx, rows, err := sqlmw.NullInterceptor{}.ConnQueryContext(r.saw(ctx, "ConnQueryContext", query, describeArgs(args)), c, query, args)
	return ctx, markedRows{rows, query}, err
}

func (r recorder) StmtExecContext(ctx context.Context, s driver.StmtExecContext, query string, args []driver.NamedValue) (driver.Result, error) {
	return s.ExecContext(r.saw(ctx, "StmtExecContext", query, describeArgs(args)), args)
}

func (r recorder) StmtQueryContext(ctx context.Context, s driver.StmtQueryContext, query string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	return sqlmw.NullInterceptor{}.StmtQueryContext(r.saw(ctx, "StmtQueryContext", query, describeArgs(args)), s, query, args)
}

func (r recorder) StmtClose(ctx context.Context, s driver.Stmt) error {
	r.saw(ctx, "StmtClose", fmt.Sprintf("%T", s))
	return s.Close()
}

func (r recorder) RowsNext(ctx context.Context, rows driver.Rows, dest []driver.Value) error {
	marked, _ := rows.(markedRows)
	err := rows.Next(dest)
	r.saw(ctx, "RowsNext", marked.mark, len(dest), err)
	if err == nil {
		dest[0] = dest[0].(int64) / 2 * 2 // changes every other row
	}
	return err
}

func (r recorder) RowsClose(ctx context.Context, rows driver.Rows) error {
	marked, _ := rows.(markedRows)
	r.saw(ctx, "RowsClose", marked.mark)
	return rows.Close()
}

func (r recorder) TxCommit(ctx context.Context, tx driver.Tx) error {
	r.saw(ctx, "TxCommit", tx.(fakeTx).id)
	return tx.Commit()
}

func (r recorder) TxRollback(ctx context.Context, tx driver.Tx) error {
	r.saw(ctx, "TxRollback", tx.(fakeTx).id)
	return tx.Rollback()
}

func (r recorder) ResultLastInsertId(result driver.Result) (int64, error) {
	r.logf("interceptor ResultLastInsertId %s", result.(fakeResult).id)
	return result.LastInsertId()
}

func (r recorder) ResultRowsAffected(result driver.Result) (int64, error) {
	r.logf("interceptor ResultRowsAffected %s", result.(fakeResult).id)
	return result.RowsAffected()
}

// Only a driver with every interface is compared: on any other, sqlmw.Driver
// itself differs from the bare driver.
func TestInterceptorSeesWhatSqlmwShowsIt(t *testing.T) {
	full := func(seed uint64) *fake {
		f := fakeOf(seed)
		f.conn, f.stmt = 0, 0
		return f
	}
	// sqlmw closes no connector, and reads no rows that scan themselves.
	ignore := regexp.MustCompile(`^driver \S+\.(Columns|ScanColumn|Next|NextRow) `)
	theirs := func(f *fake) *sql.DB { return open(sqlmw.Driver(contextDriver{fake: f}, recorder{f})) }
	ours := func(f *fake) *sql.DB {
		return open(poolwatch.Wrap(contextDriver{fake: f}, quiet, poolwatch.WithInterceptor(recorder{f})))
	}
	for seed := range seeds(120) {
		a, b := full(seed), full(seed)
		a.noRaw, b.noRaw = true, true
		requireSame(t, seed, play(t, a, theirs, ignore), play(t, b, ours, ignore))
	}
}

// unwrapping wraps rows in the way that sqlmw documents.
type unwrapping struct{ sqlmw.NullInterceptor }

type unwrappableRows struct{ driver.Rows }

func (r unwrappableRows) Unwrap() driver.Rows { return r.Rows }

func (unwrapping) ConnQueryContext(ctx context.Context, c driver.QueryerContext, query string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	rows, err := c.QueryContext(ctx, query, args)
	return ctx, unwrappableRows{rows}, err
}

// RowsNext replaces values by the type of their column, as sqlmw's manual suggests.
func (unwrapping) RowsNext(_ context.Context, rows driver.Rows, dest []driver.Value) error {
	err := rows.Next(dest)
	types := rows.(unwrappableRows).Rows.(driver.RowsColumnTypeDatabaseTypeName)
	for i := range dest {
		if types.ColumnTypeDatabaseTypeName(i) == "TEXT" {
			dest[i] = "hidden"
		}
	}
	return err
}

func TestInterceptorKeepsColumnTypes(t *testing.T) {
	p := watchtest.Postgres(t, poolwatch.WithInterceptor(unwrapping{}))
	rows := must(p.Query("SELECT 5::int8, 'shown'::text"))
	defer rows.Close()
	if name := must(rows.ColumnTypes())[0].DatabaseTypeName(); name != "INT8" {
		t.Errorf("the column's type is %q", name)
	}
	var n, text string
	rows.Next()
	if err := rows.Scan(&n, &text); err != nil || n != "5" || text != "hidden" {
		t.Errorf("scanned %q, %q, %v", n, text, err)
	}
}

func TestInterceptorLeavesPinsAndDriverConn(t *testing.T) {
	p := watchtest.Postgres(t, poolwatch.WithInterceptor(sqlmw.NullInterceptor{}))
	conn := must(p.Conn(t.Context()))
	if err := conn.Raw(func(dc any) error {
		if _, ok := poolwatch.DriverConn(dc).(*stdlib.Conn); !ok {
			return fmt.Errorf("DriverConn gave a %T", poolwatch.DriverConn(dc))
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	line := watchtest.NextLine()
	tx := must(p.Begin())
	if held := p.Snapshot().Held; len(held) != 2 || held[0].Kind != instrument.PinConn || held[1].Kind != instrument.PinTx || held[1].Stack.Location != line {
		t.Errorf("held: %+v", held)
	}
	if err := errors.Join(tx.Commit(), conn.Close()); err != nil {
		t.Fatal(err)
	}
	if s := p.Snapshot(); len(s.Held) != 0 || watchtest.Count(s.Pins[:]...) != 2 {
		t.Errorf("%d pins are held and %d ended", len(s.Held), watchtest.Count(s.Pins[:]...))
	}
}
