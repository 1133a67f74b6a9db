package driver

import (
	"context"
	"database/sql/driver"
)

// Answering ErrSkip does not stand in for a missing ExecContext or
// QueryContext: database/sql would convert the arguments twice.
type (
	execConn  struct{ *conn }
	queryConn struct{ *conn }
	fullConn  struct{ *conn }
)

func (c *conn) variant() driver.Conn {
	switch {
	case c.execer != nil && c.queryer != nil:
		return fullConn{c}
	case c.execer != nil:
		return execConn{c}
	case c.queryer != nil:
		return queryConn{c}
	}
	return c
}

func (c execConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, query, args)
}

func (c fullConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, query, args)
}

func (c queryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query, args)
}

func (c fullConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query, args)
}

// convertingStmt exists because no converter behaves as the lack of one.
type convertingStmt struct {
	*stmt
	converter columnConverter
}

// columnConverter is the deprecated driver.ColumnConverter.
type columnConverter interface {
	ColumnConverter(index int) driver.ValueConverter
}

func (s convertingStmt) ColumnConverter(index int) driver.ValueConverter {
	return s.converter.ColumnConverter(index)
}
