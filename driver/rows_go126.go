//go:build !go1.27

package driver

import "database/sql/driver"

// scanner is empty: rows cannot scan their own columns before Go 1.27.
type scanner struct{}

func (r *rows) variant() driver.Rows { return r }

// tap has nothing to do: every row reaches an interceptor as values anyway.
type tap struct{}

func (*tap) conn(q driver.QueryerContext) driver.QueryerContext     { return q }
func (*tap) stmt(q driver.StmtQueryContext) driver.StmtQueryContext { return q }
func (*tap) variant(r *interceptedRows) driver.Rows                 { return r }
