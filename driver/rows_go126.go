//go:build !go1.27

package driver

import "database/sql/driver"

// scanner is empty: rows cannot scan their own columns before Go 1.27.
type scanner struct{}

func (r *rows) variant() driver.Rows { return r }

func (r *interceptedRows) variant() driver.Rows { return r }
