package driver

import "database/sql/driver"

// common is what a connection offers whatever its driver.
type common interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
	decorated() *conn
}

// Answering ErrSkip does not stand in for a missing ExecContext or
// QueryContext: database/sql would convert the arguments twice.
type (
	plainConn struct{ common }
	execConn  struct {
		common
		driver.ExecerContext
	}
	queryConn struct {
		common
		driver.QueryerContext
	}
)

// variant hides the calls that the driver lacks.
func (c *conn) variant() driver.Conn {
	switch {
	case c.execer != nil && c.queryer != nil:
		return c
	case c.execer != nil:
		return &execConn{c, c}
	case c.queryer != nil:
		return &queryConn{c, c}
	}
	return &plainConn{c}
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
