package poolwatch_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
)

// stub is a driver on which every Exec succeeds, except "FAIL " and a SQLSTATE.
type stub struct{}

func (s *stub) Connect(context.Context) (driver.Conn, error) { return s, nil }
func (s *stub) Open(string) (driver.Conn, error)             { return s, nil }
func (s *stub) Driver() driver.Driver                        { return s }
func (*stub) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (*stub) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (*stub) Close() error                                   { return nil }

func (*stub) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	if code, ok := strings.CutPrefix(query, "FAIL "); ok {
		return nil, stubError(code)
	}
	return driver.ResultNoRows, nil
}

type stubError string

func (e stubError) Error() string    { return "staged" }
func (e stubError) SQLState() string { return string(e) }
