package main

import (
	"context"
	"database/sql/driver"
	"io"
)

// null is a driver that does nothing, with the optional interfaces that pgx has.
// Each query returns so many rows.
type null struct{ rows int }

func (d null) Open(string) (driver.Conn, error)               { return &nullConn{d.rows}, nil }
func (d null) OpenConnector(string) (driver.Connector, error) { return d, nil }
func (d null) Connect(context.Context) (driver.Conn, error)   { return d.Open("") }
func (d null) Driver() driver.Driver                          { return d }

type nullConn struct{ rows int }

func (*nullConn) Close() error                             { return nil }
func (*nullConn) Ping(context.Context) error               { return nil }
func (*nullConn) ResetSession(context.Context) error       { return nil }
func (*nullConn) CheckNamedValue(*driver.NamedValue) error { return nil }
func (*nullConn) Begin() (driver.Tx, error)                { return nullTx{}, nil }
func (c *nullConn) Prepare(string) (driver.Stmt, error)    { return nullStmt{c}, nil }

func (*nullConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return nullTx{}, nil }

func (c *nullConn) PrepareContext(context.Context, string) (driver.Stmt, error) {
	return nullStmt{c}, nil
}

func (*nullConn) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), nil
}

func (c *nullConn) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return &nullRows{c.rows}, nil
}

type nullTx struct{}

func (nullTx) Commit() error   { return nil }
func (nullTx) Rollback() error { return nil }

type nullStmt struct{ conn *nullConn }

func (nullStmt) Close() error                               { return nil }
func (nullStmt) NumInput() int                              { return -1 }
func (nullStmt) Exec([]driver.Value) (driver.Result, error) { return driver.RowsAffected(1), nil }
func (s nullStmt) Query([]driver.Value) (driver.Rows, error) {
	return &nullRows{s.conn.rows}, nil
}

func (s nullStmt) ExecContext(context.Context, []driver.NamedValue) (driver.Result, error) {
	return s.Exec(nil)
}

func (s nullStmt) QueryContext(context.Context, []driver.NamedValue) (driver.Rows, error) {
	return s.Query(nil)
}

type nullRows struct{ left int }

var columns = []string{"n"}

func (*nullRows) Columns() []string { return columns }
func (*nullRows) Close() error      { return nil }

func (r *nullRows) Next(dest []driver.Value) error {
	if r.left == 0 {
		return io.EOF
	}
	r.left--
	dest[0] = int64(1)
	return nil
}
