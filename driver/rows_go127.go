//go:build go1.27

package driver

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"reflect"
)

type scanner struct{ columns driver.RowsColumnScanner }

// scanningRows is rows whose driver scans columns itself.
type scanningRows struct{ *rows }

func (r *rows) variant() driver.Rows {
	var ok bool
	if r.columns, ok = r.inner.(driver.RowsColumnScanner); ok {
		return scanningRows{r}
	}
	return r
}

func (r scanningRows) NextRow() error {
	r.call.EnterRows()
	err := r.columns.NextRow()
	if err != nil {
		r.call.LeaveRows(err)
		return err
	}
	r.call.LeaveRow()
	return nil
}

func (r scanningRows) ScanColumn(ctx driver.ScanContext, index int, dest any) error {
	return r.columns.ScanColumn(ctx, index, dest)
}

// interceptedScanner shows an interceptor each row as values, since that is all
// it knows. The driver still scans the columns that it leaves alone.
type interceptedScanner struct {
	*interceptedRows
	tap    tap
	values []driver.Value
}

func (r *interceptedRows) variant() driver.Rows {
	if columns, ok := r.Rows.(driver.RowsColumnScanner); ok {
		return &interceptedScanner{interceptedRows: r, tap: tap{RowsColumnScanner: columns}}
	}
	return r
}

func (r *interceptedScanner) NextRow() error {
	if n := len(r.Columns()); n != len(r.values) {
		r.values = make([]driver.Value, n)
	}
	r.tap.values = r.tap.values[:0]
	return r.by.RowsNext(r.ctx, &r.tap, r.values)
}

func (r *interceptedScanner) ScanColumn(ctx driver.ScanContext, index int, dest any) error {
	if index < len(r.tap.values) && reflect.DeepEqual(r.values[index], r.tap.values[index]) {
		return r.tap.ScanColumn(ctx, index, dest)
	}
	return sql.ConvertAssign(ctx, dest, r.values[index])
}

// tap remembers the values of a row as the driver gave them.
type tap struct {
	driver.RowsColumnScanner
	values []driver.Value
}

func (t *tap) Next(dest []driver.Value) error {
	t.values = t.values[:0]
	if err := t.NextRow(); err != nil {
		return err
	}
	for i := range dest {
		var v any
		if err := t.ScanColumn(driver.ScanContext{}, i, &v); err != nil {
			return err
		}
		dest[i] = v
		if b, ok := v.([]byte); ok {
			v = bytes.Clone(b)
		}
		t.values = append(t.values, v)
	}
	return nil
}
