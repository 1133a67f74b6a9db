//go:build go1.27

package driver_test

import (
	"database/sql"
	"database/sql/driver"
)

type hasScanner interface {
	NextRow() error
	ScanColumn(driver.ScanContext, int, any) error
}

func (r *fakeRows) NextRow() error {
	r.note("NextRow")
	return r.advance()
}

func (r *fakeRows) ScanColumn(ctx driver.ScanContext, i int, dest any) error {
	r.logf("driver %s.ScanColumn %d %T", r.id, i, dest)
	return sql.ConvertAssign(ctx, dest, r.values[i])
}
