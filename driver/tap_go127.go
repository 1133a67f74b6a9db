//go:build go1.27

package driver

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
)

// tap lies under an interceptor for one query. An interceptor knows rows only as
// values, so the tap shows them so, and remembers them. A column that comes out
// of the interceptor unchanged is then still scanned by the driver, whatever
// the interceptor has wrapped the rows in.
type tap struct {
	rows *tappedRows // the last that the interceptor got, or nil
}

type tappedConn struct {
	*tap
	next driver.QueryerContext
}

type tappedStmt struct {
	*tap
	next driver.StmtQueryContext
}

func (t *tap) conn(q driver.QueryerContext) driver.QueryerContext     { return tappedConn{t, q} }
func (t *tap) stmt(q driver.StmtQueryContext) driver.StmtQueryContext { return tappedStmt{t, q} }

func (c tappedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.open(c.next.QueryContext(ctx, query, args))
}

func (s tappedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.open(s.next.QueryContext(ctx, args))
}

func (t *tap) open(rows driver.Rows, err error) (driver.Rows, error) {
	columns, ok := rows.(driver.RowsColumnScanner)
	if !ok || err != nil {
		return rows, err
	}
	t.rows = &tappedRows{optionalRows: optionalRows{rows}, columns: columns}
	return t.rows, nil
}

func (t *tap) variant(r *interceptedRows) driver.Rows {
	if t.rows == nil {
		return r
	}
	return &interceptedScanner{interceptedRows: r, source: t.rows}
}

type tappedRows struct {
	optionalRows
	columns driver.RowsColumnScanner
	values  []driver.Value // of the driver's current row; empty if it has none
}

func (r *tappedRows) Columns() []string { return r.inner.Columns() }

func (r *tappedRows) Next(dest []driver.Value) error {
	r.forget()
	if err := r.columns.NextRow(); err != nil {
		return err
	}
	for i := range dest {
		var v any
		if err := r.columns.ScanColumn(driver.ScanContext{}, i, &v); err != nil {
			return err
		}
		dest[i] = v
		if b, ok := v.([]byte); ok {
			v = bytes.Clone(b) // the interceptor may change it in place
		}
		r.values = append(r.values, v)
	}
	return nil
}

func (r *tappedRows) NextResultSet() error {
	r.forget()
	return r.optionalRows.NextResultSet()
}

func (r *tappedRows) Close() error {
	r.forget()
	return r.inner.Close()
}

func (r *tappedRows) forget() { r.values = r.values[:0] }

type interceptedScanner struct {
	*interceptedRows
	source *tappedRows
	values []driver.Value // as the interceptor left them
}

func (r *interceptedScanner) NextRow() error {
	if n := len(r.Columns()); n != len(r.values) {
		r.values = make([]driver.Value, n)
	}
	return r.Next(r.values)
}

func (r *interceptedScanner) ScanColumn(ctx driver.ScanContext, index int, dest any) error {
	if given := r.source.values; index < len(given) && reflect.DeepEqual(r.values[index], given[index]) {
		return r.source.columns.ScanColumn(ctx, index, dest)
	}
	return sql.ConvertAssign(ctx, dest, r.values[index])
}
