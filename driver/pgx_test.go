package driver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/ngrok/sqlmw"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// pgxProgram is a random application on a real server. As pgx's tracer, it
// also logs what pgx was asked to do.
type pgxProgram struct {
	*program
	t *testing.T
}

func (p pgxProgram) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	p.logf("pgx query %s, %d arguments", data.SQL, len(data.Args))
	return ctx
}

func (p pgxProgram) TraceQueryEnd(_ context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	p.logf("pgx result %s %v", data.CommandTag, data.Err)
}

func (p pgxProgram) statement() (string, []any) {
	n := p.rand.IntN(6)
	counted := valuer(func() { p.logf("app Value") })
	s := pick(p.program,
		[]any{"INSERT INTO t VALUES ($1, $2) RETURNING *", n, counted},
		[]any{"INSERT INTO t VALUES ($1, $2) ON CONFLICT DO NOTHING", n, (*string)(nil)},
		[]any{"UPDATE t SET v = v || $1 WHERE id <= $2", "x", n},
		[]any{"DELETE FROM t WHERE id = $1", n},
		[]any{"SELECT * FROM t WHERE id = ANY($1) ORDER BY id", []int64{1, int64(n)}},
		[]any{"SELECT $1::jsonb, 1.50::numeric(5, 2), 'v'::varchar(9), NULL, '\\x00ff'::bytea", map[string]int{"n": n}},
		[]any{"SELECT @n::int, 'NaN'::float8, '{1,2}'::int8[]", pgx.NamedArgs{"n": n}},
		[]any{"SELECT 6 / (3 - g) FROM generate_series(1, $1::int) g", n},
		[]any{"SELECT $1::int", sql.Named("n", n)},
		[]any{"SELECT $1::int"},
		[]any{"SELEC"},
	)
	return s[0].(string), s[1:]
}

func (p pgxProgram) see(name string, outcome ...any) {
	p.logf("app %s %v %+v", name, outcome, p.db.Stats())
}

// read reads some rows or all. Meanwhile runs while they are open.
func (p pgxProgram) read(rows *sql.Rows, err error, meanwhile func()) {
	if p.see("Query", err); err != nil {
		return
	}
	p.see("ColumnTypes", columnTypes(rows))
	if p.oneIn(6) {
		meanwhile()
	}
	for !p.oneIn(6) && rows.Next() {
		values := make([]any, len(must(rows.Columns())))
		dest := make([]any, len(values))
		for i := range dest {
			dest[i] = &values[i]
		}
		err := rows.Scan(dest...)
		p.see("Scan", err, fmt.Sprintf("%#v", values))
	}
	p.see("Close", rows.Close(), rows.Err())
}

func (p pgxProgram) steps(s session) {
	for range p.rand.IntN(5) {
		p.step(s)
	}
}

func (p pgxProgram) step(s session) {
	ctx := p.t.Context()
	query, args := p.statement()
	switch p.rand.IntN(7) {
	case 0:
		p.see("Exec", resultOf(s.ExecContext(ctx, query, args...)))
	case 1, 2:
		rows, err := s.QueryContext(ctx, query, args...)
		p.read(rows, err, func() {
			if _, held := s.(*sql.Conn); !held { // "conn busy" would deadlock a Conn
				p.see("Exec", resultOf(s.ExecContext(ctx, "SELECT 1")))
			}
		})
	case 3:
		stmt, err := s.PrepareContext(ctx, query)
		if p.see("Prepare", err); err == nil {
			rows, err := stmt.QueryContext(ctx, args...)
			p.read(rows, err, func() {})
			if s == p.db {
				p.stmts = append(p.stmts, stmt)
			}
		}
	case 4, 5:
		if b, ok := s.(beginner); ok {
			p.transact(b)
		} else if len(p.stmts) > 0 {
			p.see("Tx.Stmt", resultOf(s.(*sql.Tx).Stmt(pick(p.program, p.stmts...)).Exec(args...)))
		}
	case 6:
		if s == p.db {
			conn := must(p.db.Conn(ctx))
			p.steps(conn)
			p.see("Ping", conn.PingContext(ctx))
			p.see("Conn.Close", conn.Close())
		}
	}
}

func (p pgxProgram) transact(b beginner) {
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	tx, err := b.BeginTx(ctx, &sql.TxOptions{ReadOnly: p.oneIn(6)})
	if p.see("Begin", err); err != nil {
		return
	}
	p.steps(tx)
	if p.oneIn(3) {
		inUse := p.db.Stats().InUse
		cancel()
		testenv.Eventually(p.t, func() bool { return p.db.Stats().InUse < inUse }, "a cancelled transaction kept its connection")
	}
	p.see("end", pick(p.program, tx.Commit, tx.Rollback)())
}

func TestSameAsBarePgx(t *testing.T) {
	dsn := testenv.Postgres(t)
	modes := []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	}
	play := func(seed uint64, open func(driver.Connector) *sql.DB) []string {
		p := pgxProgram{&program{fake: new(fake), rand: rand.New(rand.NewPCG(seed, 2))}, t}
		config := must(pgx.ParseConfig(dsn))
		config.Tracer, config.DefaultQueryExecMode = p, modes[seed%uint64(len(modes))]
		p.db = open(stdlib.GetConnector(*config,
			stdlib.OptionAfterConnect(func(context.Context, *pgx.Conn) error { p.logf("pgx connect"); return nil }),
			stdlib.OptionResetSession(func(context.Context, *pgx.Conn) error { p.logf("pgx reset"); return nil })))
		defer p.db.Close()
		must(p.db.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, v text)"))
		for range 40 {
			p.step(p.db)
		}
		var table sql.NullString
		err := p.db.QueryRow("SELECT json_agg(t ORDER BY id) FROM t").Scan(&table)
		p.see("table", err, table)
		return p.lines
	}
	for seed := range seeds(10) {
		opts := []poolwatch.Option{quiet, poolwatch.WithInterceptor(sqlmw.NullInterceptor{})}[:1+seed%2]
		requireSame(t, seed, play(seed, sql.OpenDB), play(seed, func(c driver.Connector) *sql.DB { return must(poolwatch.OpenDB(c, opts...)) }))
	}
}

func TestCopyFromInsideRaw(t *testing.T) {
	p := watchtest.Postgres(t)
	p.MustExec("CREATE TABLE t (id int)")
	conn := must(p.Conn(t.Context()))
	defer conn.Close()
	var copied int64
	err := conn.Raw(func(dc any) (err error) {
		own := poolwatch.DriverConn(dc).(*stdlib.Conn).Conn()
		before := p.Snapshot().Held[0].Idle
		copied, err = own.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"id"}, pgx.CopyFromSlice(3, func(i int) ([]any, error) {
			time.Sleep(time.Millisecond)
			return []any{i}, nil
		}))
		if pin := p.Snapshot().Held[0]; !pin.Busy || pin.Idle != before {
			err = errors.Join(err, fmt.Errorf("the copy counted as %v of idle time", pin.Idle-before))
		}
		return err
	})
	if err != nil || copied != 3 {
		t.Errorf("copied %d rows: %v", copied, err)
	}
}
