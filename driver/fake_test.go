package driver_test

//go:generate go run ./testdata/genvariants

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"strings"
	"sync"
)

// fake is a driver that records every call, and fails some. Whether a call
// fails follows from the seed, the object and the calls that it has had.
type fake struct {
	seed uint64
	// faults is how many calls in 100 go wrong.
	faults uint64
	// skips makes connections answer ErrSkip to statements with arguments.
	skips bool
	// conn and stmt choose a variant. Rows take each in turn.
	conn, stmt int
	// noRaw keeps programs from calling the driver inside Conn.Raw.
	noRaw bool
	// settled, if not nil, is called after each step of a program.
	settled func()

	mu    sync.Mutex
	lines []string
	seen  map[string]int
	allow allowed
}

// allowed is what may go wrong besides a plain error. The program withholds
// whatever would deadlock database/sql itself.
type allowed struct {
	badConn, panics bool
	cancel          context.CancelFunc // of the current call, or nil
}

func (f *fake) logf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lines = append(f.lines, fmt.Sprintf(format, args...))
}

func (f *fake) permit(a allowed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allow = a
}

// draw returns how often key has been drawn, and a number that follows from that.
func (f *fake) draw(key string) (n int, random uint64, _ allowed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[string]int{}
	}
	f.seen[key]++
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, f.seen[key], key, f.seed)
	return f.seen[key], h.Sum64() * 0x9E3779B97F4A7C15 >> 16, f.allow
}

// object is anything of the fake's that has methods.
type object struct {
	*fake
	id string
}

func (o object) child(kind string) object {
	n, _, _ := o.draw(o.id + kind)
	return object{o.fake, fmt.Sprint(o.id, kind, n)}
}

// faultError is a pointer, so that a copy or a wrapped one is told from it.
type faultError struct{ at string }

func (e *faultError) Error() string  { return "fault in " + e.at }
func (*faultError) SQLState() string { return "XX000" }

// call records a call and decides its fate.
func (o object) call(method string, args ...any) error {
	o.logf("driver %s.%s %v", o.id, method, args)
	return o.fate(method)
}

func (o object) fate(method string) error {
	at := o.id + "." + method
	_, random, allow := o.draw(at)
	if random%100 >= o.faults {
		return nil
	}
	switch kind := random / 100 % 8; {
	case kind < 2 && allow.badConn:
		return driver.ErrBadConn
	case kind == 2 && allow.badConn:
		return fmt.Errorf("%s: %w", at, driver.ErrBadConn)
	case kind == 3 && allow.panics && method != "Close" && method != "IsValid":
		panic("panic in " + at)
	case kind >= 6 && allow.cancel != nil:
		allow.cancel()
		return nil
	}
	return &faultError{at}
}

type callKey struct{}

// callContext is call for a method with a context.
func (o object) callContext(ctx context.Context, method string, args ...any) error {
	if err := o.call(method, describeContext(ctx), args); err != nil {
		return err
	}
	return ctx.Err()
}

func describeContext(ctx context.Context) string {
	_, deadline := ctx.Deadline()
	return fmt.Sprint("ctx", ctx.Value(callKey{}), ctx.Done() != nil, deadline, ctx.Err())
}

func describeArgs(args []driver.NamedValue) (described []string) {
	for _, a := range args {
		described = append(described, fmt.Sprintf("%d %s %T %[3]v", a.Ordinal, a.Name, a.Value))
	}
	return described
}

func unless[T any](err error, v func() T) (none T, _ error) {
	if err != nil {
		return none, err
	}
	return v(), nil
}

func (f *fake) newConn() driver.Conn {
	return connVariants[f.conn](&fakeConn{object{f, ""}.child("c")})
}

// Open makes the fake a driver without a connector.
func (f *fake) Open(dsn string) (driver.Conn, error) {
	return unless(object{f, ""}.call("Open", dsn), f.newConn)
}

// contextDriver has a connector.
type contextDriver struct {
	*fake
	closes bool
}

func (d contextDriver) OpenConnector(dsn string) (driver.Connector, error) {
	d.logf("driver OpenConnector %s", dsn)
	if d.closes {
		return closingConnector{fakeConnector{d.fake}}, nil
	}
	return fakeConnector{d.fake}, nil
}

type fakeConnector struct{ *fake }

func (c fakeConnector) Driver() driver.Driver { return c.fake }

func (c fakeConnector) Connect(ctx context.Context) (driver.Conn, error) {
	return unless(object{c.fake, ""}.callContext(ctx, "Connect"), c.newConn)
}

type closingConnector struct{ fakeConnector }

func (c closingConnector) Close() error { return object{c.fake, "connector"}.call("Close") }

type fakeConn struct{ object }

func (c *fakeConn) newTx() driver.Tx                       { return fakeTx{c.child(".t")} }
func (c *fakeConn) Close() error                           { return c.call("Close") }
func (c *fakeConn) IsValid() bool                          { return c.call("IsValid") == nil }
func (c *fakeConn) Ping(ctx context.Context) error         { return c.callContext(ctx, "Ping") }
func (c *fakeConn) ResetSession(ctx context.Context) error { return c.callContext(ctx, "ResetSession") }
func (c *fakeConn) Begin() (driver.Tx, error)              { return unless(c.call("Begin"), c.newTx) }

func (c *fakeConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	return unless(c.callContext(ctx, "BeginTx", opts), c.newTx)
}

func (c *fakeConn) Prepare(query string) (driver.Stmt, error) {
	return c.prepared(query, c.call("Prepare", query))
}

func (c *fakeConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	return c.prepared(query, c.callContext(ctx, "PrepareContext", query))
}

func (c *fakeConn) prepared(query string, err error) (driver.Stmt, error) {
	return unless(err, func() driver.Stmt { return stmtVariants[c.stmt](&fakeStmt{c.child(".s"), query}) })
}

func (c *fakeConn) declining(args int, err error) error {
	if err == nil && c.skips && args > 0 {
		return driver.ErrSkip
	}
	return err
}

func (c *fakeConn) Exec(query string, args []driver.Value) (driver.Result, error) {
	return unless(c.declining(len(args), c.call("Exec", query, args)), c.newResult)
}

func (c *fakeConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return unless(c.declining(len(args), c.callContext(ctx, "ExecContext", query, describeArgs(args))), c.newResult)
}

func (c *fakeConn) Query(query string, args []driver.Value) (driver.Rows, error) {
	return unless(c.declining(len(args), c.call("Query", query, args)), c.newRows)
}

func (c *fakeConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return unless(c.declining(len(args), c.callContext(ctx, "QueryContext", query, describeArgs(args))), c.newRows)
}

// option is an argument that a checker takes out of the list.
type option struct{}

// CheckNamedValue serves connections and statements.
func (o object) CheckNamedValue(v *driver.NamedValue) error {
	o.logf("driver %s.CheckNamedValue %v", o.id, describeArgs([]driver.NamedValue{*v}))
	switch value := v.Value.(type) {
	case option:
		return driver.ErrRemoveArgument
	case []int64, map[string]int:
		return nil
	case uint64:
		v.Value = fmt.Sprint(value)
		return nil
	case complex128:
		return errors.New("no complex numbers")
	}
	return driver.ErrSkip
}

type fakeTx struct{ object }

func (t fakeTx) Commit() error   { return t.call("Commit") }
func (t fakeTx) Rollback() error { return t.call("Rollback") }

type fakeResult struct{ object }

func (o object) newResult() driver.Result         { return fakeResult{o.child(".x")} }
func (r fakeResult) LastInsertId() (int64, error) { return 7, r.call("LastInsertId") }
func (r fakeResult) RowsAffected() (int64, error) { return 3, r.call("RowsAffected") }

type fakeStmt struct {
	object
	query string
}

type hasConverter interface {
	ColumnConverter(int) driver.ValueConverter
}

func (s *fakeStmt) Close() error { return s.call("Close") }

func (s *fakeStmt) NumInput() int {
	s.logf("driver %s.NumInput", s.id)
	if s.seed%2 == 0 {
		return -1
	}
	return strings.Count(s.query, "?")
}

func (s *fakeStmt) ColumnConverter(index int) driver.ValueConverter {
	s.logf("driver %s.ColumnConverter %d", s.id, index)
	return driver.Null{Converter: driver.String}
}

func (s *fakeStmt) Exec(args []driver.Value) (driver.Result, error) {
	return unless(s.call("Exec", args), s.newResult)
}

func (s *fakeStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return unless(s.callContext(ctx, "ExecContext", describeArgs(args)), s.newResult)
}

func (s *fakeStmt) Query(args []driver.Value) (driver.Rows, error) {
	return unless(s.call("Query", args), s.newRows)
}

func (s *fakeStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return unless(s.callContext(ctx, "QueryContext", describeArgs(args)), s.newRows)
}

// The optional interfaces of rows, without the methods that all rows have.
type (
	hasSets interface {
		HasNextResultSet() bool
		NextResultSet() error
	}
	hasScanType  interface{ ColumnTypeScanType(int) reflect.Type }
	hasTypeName  interface{ ColumnTypeDatabaseTypeName(int) string }
	hasLength    interface{ ColumnTypeLength(int) (int64, bool) }
	hasNullable  interface{ ColumnTypeNullable(int) (bool, bool) }
	hasPrecision interface {
		ColumnTypePrecisionScale(int) (int64, int64, bool)
	}
)

// resultSets gives the rows in each. The last set has a cursor for a third column.
var resultSets = []int{3, 0, 2}

type fakeRows struct {
	object
	set, row int
	values   []driver.Value
}

func (o object) newRows() driver.Rows {
	r := &fakeRows{object: o.child(".r")}
	_, random, _ := r.draw(r.id)
	r.set = int(random / 1000 % 4 % 3)
	return rowsVariants[random%uint64(len(rowsVariants))](r)
}

func (r *fakeRows) note(method string, args ...any) { r.logf("driver %s.%s %v", r.id, method, args) }
func (r *fakeRows) Close() error                    { return r.call("Close") }

func (r *fakeRows) Columns() []string {
	r.note("Columns")
	return []string{"n", "text", "cursor"}[:2+r.set/2]
}

func (r *fakeRows) Next(dest []driver.Value) error {
	r.note("Next", len(dest))
	err := r.advance()
	copy(dest, r.values)
	return err
}

func (r *fakeRows) advance() error {
	if err := r.fate("Next"); err != nil {
		return err
	}
	if r.row == resultSets[r.set] {
		return io.EOF
	}
	r.row++
	r.values = []driver.Value{int64(r.row), []byte(r.id)}
	if r.set == 2 {
		r.values = append(r.values, r.newRows())
	}
	return nil
}

func (r *fakeRows) HasNextResultSet() bool {
	r.note("HasNextResultSet")
	return r.set+1 < len(resultSets)
}

func (r *fakeRows) NextResultSet() error {
	if err := r.call("NextResultSet"); err != nil {
		return err
	}
	if r.set+1 == len(resultSets) {
		return io.EOF
	}
	r.set, r.row = r.set+1, 0
	return nil
}

func (r *fakeRows) ColumnTypeScanType(i int) reflect.Type {
	r.note("ColumnTypeScanType", i)
	return reflect.ArrayOf(i, reflect.TypeFor[byte]())
}

func (r *fakeRows) ColumnTypeDatabaseTypeName(i int) string {
	r.note("ColumnTypeDatabaseTypeName", i)
	return fmt.Sprint("TYPE", i)
}

func (r *fakeRows) ColumnTypeLength(i int) (int64, bool) {
	r.note("ColumnTypeLength", i)
	return int64(10 + i), i != 1
}

func (r *fakeRows) ColumnTypeNullable(i int) (bool, bool) {
	r.note("ColumnTypeNullable", i)
	return i == 0, i != 2
}

func (r *fakeRows) ColumnTypePrecisionScale(i int) (int64, int64, bool) {
	r.note("ColumnTypePrecisionScale", i)
	return int64(20 + i), 2, i != 0
}
