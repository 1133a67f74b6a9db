package driver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math/rand/v2"
	"testing/synctest"
	"time"

	"github.com/poolwatch/poolwatch"
)

// program is a random application. It logs all that it can see among the calls
// of its fake driver, and lets every goroutine settle after each step. It must
// run in a synctest bubble.
type program struct {
	*fake
	rand *rand.Rand
	db   *sql.DB
	base context.Context

	calls, depth int
	// shared counts the Conns that are in use twice over. database/sql
	// deadlocks if one of those is told to close.
	shared  int
	stmts   []*sql.Stmt // of the DB
	cancels []context.CancelFunc
}

// session is a DB, Conn or Tx.
type session interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

type pinger interface{ PingContext(context.Context) error }

type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// run plays the program of the fake's seed, and closes db.
func run(f *fake, db *sql.DB) {
	p := &program{fake: f, rand: rand.New(rand.NewPCG(f.seed, 1)), db: db, base: context.Background()}
	if p.oneIn(2) {
		var end func()
		p.base, end = poolwatch.StartScope(p.base, "program")
		defer end()
	}
	db.SetMaxOpenConns(p.rand.IntN(4))
	db.SetMaxIdleConns(pick(p, 0, 1, 2, 2, 4))
	db.SetConnMaxLifetime(pick(p, 0, 0, 1500*time.Millisecond))
	db.SetConnMaxIdleTime(pick(p, 0, 0, 1100*time.Millisecond))
	for range 12 {
		p.step(db)
	}
	p.try("Close", false, func() any { return db.Close() })
	p.exec(db)
	for _, cancel := range p.cancels {
		cancel()
		synctest.Wait()
	}
}

func pick[T any](p *program, from ...T) T { return from[p.rand.IntN(len(from))] }
func (p *program) oneIn(n int) bool       { return p.rand.IntN(n) == 0 }

// try runs f and logs the outcome. The driver may panic only where
// database/sql survives that.
func (p *program) try(name string, panics bool, f func() any) {
	p.attempt(name, allowed{panics: panics}, f)
}

func (p *program) attempt(name string, a allowed, f func() any) {
	a.badConn = p.shared == 0
	p.permit(a)
	var outcome any
	defer func() {
		synctest.Wait()
		p.permit(allowed{})
		p.logf("app %s: %T %[2]v, panic %v", name, outcome, recover())
		p.logf("app stats %+v", p.db.Stats())
		if p.settled != nil {
			p.settled()
		}
	}()
	outcome = f()
}

// tryContext is try for a call with a context, which may be cancelled before
// or during it. It returns the means to cancel afterwards.
func (p *program) tryContext(name string, s any, f func(context.Context) any) context.CancelFunc {
	p.calls++
	ctx, cancel := context.WithValue(p.base, callKey{}, p.calls), func() {}
	_, pooled := s.(*sql.DB)
	if stats := p.db.Stats(); pooled && stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		ctx, cancel = context.WithTimeout(ctx, time.Millisecond)
	} else if !p.oneIn(5) {
		ctx, cancel = context.WithCancel(ctx)
	}
	p.cancels = append(p.cancels, cancel)
	if p.oneIn(25) {
		cancel()
	}
	p.attempt(name, allowed{panics: pooled || name == "Exec", cancel: cancel}, func() any { return f(ctx) })
	return cancel
}

// valuer logs its calls, since one too many can be a side effect too many.
type valuer func()

func (v valuer) String() string { return "valuer" }

func (v valuer) Value() (driver.Value, error) {
	v()
	return "valued", nil
}

func (p *program) query() string {
	return pick(p, "SELECT a FROM t", "SELECT a FROM t WHERE b = ?", "UPDATE t SET a = ? WHERE b = ?", "SELECT a FROM t LIMIT 5 OFFSET ?", "", "'\xff")
}

func (p *program) args() []any {
	counted := valuer(func() { p.logf("app Value") })
	args := make([]any, pick(p, 0, 1, 1, 2))
	for i := range args {
		args[i] = pick[any](p, 1, "text", []byte("bytes"), nil, counted, counted, (*int)(nil), (*sql.NullString)(nil))
		if p.oneIn(5) {
			args[i] = pick[any](p, sql.Named("name", counted), option{}, []int64{1, 2}, map[string]int{"a": 1}, uint64(1<<63), 1i)
		}
	}
	return args
}

func (p *program) steps(s session) {
	if p.depth++; p.depth < 4 {
		for range p.rand.IntN(4) {
			p.step(s)
		}
	}
	p.depth--
}

// meanwhile takes steps while rows or a transaction of s are open.
func (p *program) meanwhile(s session) {
	if _, ok := s.(*sql.Conn); ok {
		p.shared++
		defer func() { p.shared-- }()
	}
	p.steps(s)
}

func (p *program) step(s session) {
	pick(p, p.exec, p.queryRows, p.queryRow, p.prepare, p.transact, p.transact, p.special, p.special)(s)
}

// special does what only one kind of session can.
func (p *program) special(s session) {
	switch s := s.(type) {
	case *sql.DB:
		pick(p, p.hold, p.hold, p.hold, p.handOver, p.sleep, func() { p.ping(s) })()
	case *sql.Conn:
		pick(p, func() { p.raw(s) }, func() { p.ping(s) })()
	case *sql.Tx:
		if len(p.stmts) > 0 {
			var stmt *sql.Stmt
			p.tryContext("Tx.Stmt", s, func(ctx context.Context) any { stmt = s.StmtContext(ctx, pick(p, p.stmts...)); return nil })
			p.use(s, stmt)
		}
	}
}

func (p *program) sleep() {
	p.try("Sleep", false, func() any { time.Sleep(1200 * time.Millisecond); return nil })
}

func (p *program) ping(s pinger) {
	p.tryContext("Ping", s, func(ctx context.Context) any { return s.PingContext(ctx) })
}

func (p *program) exec(s session) {
	p.tryContext("Exec", s, func(ctx context.Context) any { return resultOf(s.ExecContext(ctx, p.query(), p.args()...)) })
}

func resultOf(r sql.Result, err error) any {
	if err != nil {
		return err
	}
	return fmt.Sprintln(r.LastInsertId()) + fmt.Sprint(r.RowsAffected())
}

func (p *program) queryRow(s session) {
	var row *sql.Row
	p.tryContext("QueryRow", s, func(ctx context.Context) any { row = s.QueryRowContext(ctx, p.query(), p.args()...); return row.Err() })
	if row != nil {
		p.try("Row.Scan", true, func() any {
			var n, text string
			return fmt.Sprint(row.Scan(&n, &text), n, text)
		})
	}
}

func (p *program) queryRows(s session) {
	p.read(s, func(ctx context.Context) (*sql.Rows, error) { return s.QueryContext(ctx, p.query(), p.args()...) })
}

func (p *program) read(s session, query func(context.Context) (*sql.Rows, error)) {
	var rows *sql.Rows
	cancel := p.tryContext("Query", s, func(ctx context.Context) (err any) { rows, err = query(ctx); return err })
	if rows == nil {
		return
	}
	for range p.rand.IntN(12) {
		switch p.rand.IntN(14) {
		case 0:
			p.try("ColumnTypes", false, func() any { return columnTypes(rows) })
		case 1, 2:
			p.try("NextResultSet", false, func() any { return rows.NextResultSet() })
		case 3, 4:
			p.meanwhile(s)
		case 5:
			p.try("cancel", false, func() any { cancel(); return nil })
		default:
			more := false
			if p.try("Next", true, func() any { more = rows.Next(); return more }); more {
				p.try("Scan", false, func() any { return scan(rows) })
			}
		}
	}
	p.try("Rows.Close", false, func() any { return rows.Close() })
	p.try("Rows.Err", false, func() any { return fmt.Sprint(rows.Err(), rows.Next(), rows.NextResultSet(), scan(rows)) })
}

func columnTypes(rows *sql.Rows) string {
	types, err := rows.ColumnTypes()
	described := fmt.Sprint(err)
	for _, t := range types {
		described += fmt.Sprintf(" %s %v %s ", t.Name(), t.ScanType(), t.DatabaseTypeName()) +
			fmt.Sprint(t.Length()) + fmt.Sprint(t.Nullable()) + fmt.Sprint(t.DecimalSize())
	}
	return described
}

func scan(rows *sql.Rows) string {
	var (
		n      int
		text   []byte
		cursor sql.Rows
	)
	columns, err := rows.Columns()
	if err != nil {
		return fmt.Sprint(err, rows.Scan())
	}
	if err := rows.Scan([]any{&n, &text, &cursor}[:len(columns)]...); err != nil || len(columns) < 3 {
		return fmt.Sprint(n, string(text), err)
	}
	return fmt.Sprint(n, string(text), columnTypes(&cursor), cursor.Next(), cursor.Err())
}

func (p *program) prepare(s session) {
	var stmt *sql.Stmt
	p.tryContext("Prepare", s, func(ctx context.Context) (err any) { stmt, err = s.PrepareContext(ctx, p.query()); return err })
	if stmt == nil {
		return
	}
	if s == p.db {
		p.stmts = append(p.stmts, stmt)
	}
	p.use(s, stmt)
}

func (p *program) use(s session, stmt *sql.Stmt) {
	for range p.rand.IntN(3) {
		if p.oneIn(2) {
			p.tryContext("Stmt.Exec", s, func(ctx context.Context) any { return resultOf(stmt.ExecContext(ctx, p.args()...)) })
		} else {
			p.read(s, func(ctx context.Context) (*sql.Rows, error) { return stmt.QueryContext(ctx, p.args()...) })
		}
	}
	if p.oneIn(3) {
		p.try("Stmt.Close", false, func() any { return stmt.Close() })
	}
}

func (p *program) transact(s session) {
	b, ok := s.(beginner)
	if !ok {
		p.prepare(s)
		return
	}
	var tx *sql.Tx
	opts := pick(p, nil, nil, nil, nil, &sql.TxOptions{}, &sql.TxOptions{ReadOnly: true}, &sql.TxOptions{Isolation: sql.LevelSerializable})
	cancel := p.tryContext("Begin", s, func(ctx context.Context) (err any) { tx, err = b.BeginTx(ctx, opts); return err })
	if tx == nil {
		return
	}
	p.steps(tx)
	if p.oneIn(3) {
		p.meanwhile(s)
	}
	if len(p.stmts) > 0 && p.oneIn(4) {
		p.try("Stmt.Close", false, func() any { return pick(p, p.stmts...).Close() })
	}
	if p.oneIn(5) {
		var left *sql.Rows
		p.tryContext("Query", tx, func(ctx context.Context) (err any) { left, err = tx.QueryContext(ctx, p.query()); return err })
		if left != nil {
			defer p.try("Rows.Err", false, func() any { return left.Err() })
		}
	}
	if p.shared == 0 && p.oneIn(2) {
		p.try("cancel", false, func() any { cancel(); return nil })
	}
	p.try("end", s == p.db, func() any { return pick(p, tx.Commit, tx.Rollback)() })
	p.exec(tx)
}

func (p *program) conn() (conn *sql.Conn) {
	p.tryContext("Conn", p.db, func(ctx context.Context) (err any) { conn, err = p.db.Conn(ctx); return err })
	return conn
}

func (p *program) hold() {
	if conn := p.conn(); conn != nil {
		p.steps(conn)
		p.steps(conn)
		p.try("Conn.Close", false, func() any { return conn.Close() })
	}
}

// handOver fills the pool, and makes room for a goroutine that waits.
func (p *program) handOver() {
	conn := p.conn()
	if conn == nil {
		return
	}
	before := p.db.Stats()
	p.db.SetMaxIdleConns(0)
	p.db.SetMaxOpenConns(before.InUse)
	done := make(chan any)
	go func() { done <- resultOf(p.db.ExecContext(p.base, "DELETE FROM t")) }()
	synctest.Wait()
	p.try("Conn.Close", false, func() any { return fmt.Sprint(conn.Close(), <-done) })
	p.db.SetMaxOpenConns(before.MaxOpenConnections)
	p.db.SetMaxIdleConns(2)
}

func (p *program) raw(conn *sql.Conn) {
	p.try("Raw", false, func() any {
		return conn.Raw(func(dc any) error {
			switch {
			case p.shared == 0 && p.oneIn(6):
				panic("in Raw")
			case p.shared == 0 && p.oneIn(6):
				return driver.ErrBadConn
			}
			if p.oneIn(2) {
				dc = poolwatch.DriverConn(dc)
			}
			return p.direct(dc.(driver.Conn))
		})
	})
}

// direct uses a connection as a library inside Raw might, closing things twice.
func (p *program) direct(conn driver.Conn) error {
	preparer, ok := conn.(driver.ConnPrepareContext)
	if !ok || p.noRaw || p.fake.conn != 0 || p.stmt != 0 {
		return nil // the decorator has methods here that other variants lack
	}
	stmt, err := preparer.PrepareContext(p.base, p.query())
	if err != nil {
		return err
	}
	defer func() { p.logf("app %v %v", stmt.Close(), stmt.Close()) }()
	first, err := stmt.(driver.StmtQueryContext).QueryContext(p.base, nil)
	if err != nil {
		return err
	}
	p.logf("app %v", first.Close())
	second, err := stmt.(driver.StmtQueryContext).QueryContext(p.base, nil)
	if err != nil {
		return err
	}
	p.logf("app %v %v", first.Close(), first.Columns())
	return second.Close()
}
