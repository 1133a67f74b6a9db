package instrument_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// around is an application's own wrapper around poolwatch. It knows only
// Driver.Open, and embeds the connection, so most calls leave no frame of it.
type around struct{ inner driver.Driver }

func (a around) Driver() driver.Driver { return a.inner }

func (a around) Connect(context.Context) (driver.Conn, error) {
	c, err := a.inner.Open("")
	if err != nil {
		return nil, err
	}
	return tenantConn{c.(wrapped)}, nil
}

type wrapped interface {
	driver.Conn
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
}

// tenantConn sends a statement of its own first, and its rows close themselves.
type tenantConn struct{ wrapped }

func (c tenantConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	must(c.wrapped.ExecContext(ctx, "SET tenant = 1", nil))
	return c.wrapped.ExecContext(ctx, query, args)
}

func (c tenantConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := must(c.Prepare(query)).(driver.StmtQueryContext).QueryContext(ctx, args)
	return eagerRows{rows}, err
}

type eagerRows struct{ driver.Rows }

func (r eagerRows) Next(dest []driver.Value) error {
	err := r.Rows.Next(dest)
	if err != nil {
		check(r.Close())
	}
	return err
}

func TestUnderAWrapperThatEmbeds(t *testing.T) {
	p, own := watchtest.New(t)
	db := sql.OpenDB(around{poolwatch.Wrap(&fake{rows: 1}, own...)})
	defer db.Close()
	for range 5 {
		must(db.Exec("SELECT 1"))
		rows := must(db.Query("SELECT n"))
		equal(t, "one row", rows.Next() && !rows.Next(), true)
	}
	s := p.Snapshot()
	equal(t, "pins and queries", [2]int64{watchtest.Count(s.Pins[:]...), watchtest.Count(s.Queries[:]...)}, [2]int64{10, 15})
}

func TestPoolWithoutAConnectorOutlivesItsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, own := watchtest.New(t)
		c := around{poolwatch.Wrap(new(fake), own...)}
		app, migrations := sql.OpenDB(c), sql.OpenDB(c)
		must(app.Exec("SELECT 1"))
		must(migrations.Exec("SELECT 1"))
		check(migrations.Close())
		time.Sleep(time.Hour)
		equal(t, "after another pool of that DSN closed", queriesOf(p.Name), 4)

		app.SetMaxIdleConns(0)
		time.Sleep(time.Minute)
		must(app.Exec("SELECT 1"))
		equal(t, "after a minute with no connection", queriesOf(p.Name), 6)

		check(app.Close())
		time.Sleep(time.Hour)
		equal(t, "long after the last", queriesOf(p.Name), -1)
	})
}
