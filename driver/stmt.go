package driver

import (
	"context"
	"database/sql/driver"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/shape"
)

type stmt struct {
	conn      *conn
	inner     driver.Stmt
	execer    driver.StmtExecContext
	queryer   driver.StmtQueryContext
	checker   driver.NamedValueChecker
	statement *shape.Statement
	onClose   func() // may be nil
	closed    bool
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	ctx, cancel := c.limit(ctx)
	defer cancel.release()
	statement := shape.Lookup(c.pool.Settings().Dialect, query)
	c.state.Begin(ctx, &c.call, instrument.OpPrepare, statement, nil)
	inner, err := c.preparer.PrepareContext(ctx, query)
	if err != nil {
		c.call.Finish(err)
		return nil, err
	}
	s := &stmt{conn: c, inner: inner, statement: statement, onClose: c.call.Prepared()}
	s.execer, s.queryer = stmtCalls(inner)
	own := inner
	if i, ok := inner.(*interceptedStmt); ok {
		own = i.Stmt
	}
	// The statement's checker replaces the connection's, as in database/sql.
	s.checker = or[driver.NamedValueChecker](own, c)
	if converter, ok := own.(columnConverter); ok {
		return convertingStmt{s, converter}, nil
	}
	return s, nil
}

func stmtCalls(s driver.Stmt) (execer driver.StmtExecContext, queryer driver.StmtQueryContext) {
	var ok bool
	if execer, ok = s.(driver.StmtExecContext); !ok {
		execer = legacyStmt{s}
	}
	if queryer, ok = s.(driver.StmtQueryContext); !ok {
		queryer = legacyStmt{s}
	}
	return execer, queryer
}

func (s *stmt) NumInput() int { return s.inner.NumInput() }

func (s *stmt) CheckNamedValue(v *driver.NamedValue) error { return s.checker.CheckNamedValue(v) }

func (s *stmt) Close() error {
	if s.closed {
		return s.inner.Close()
	}
	s.closed = true
	return s.conn.state.CloseStmt(s.inner, s.onClose)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	c := s.conn
	ctx, cancel := c.limit(ctx)
	c.state.Begin(ctx, &c.call, instrument.OpExec, s.statement, args)
	result, err := s.execer.ExecContext(ctx, args)
	c.call.Finish(err)
	cancel.release()
	return result, err
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	c := s.conn
	r := c.freeRows()
	ctx, r.cancel = c.limit(ctx)
	c.state.Begin(ctx, &r.call, instrument.OpQuery, s.statement, args)
	inner, err := s.queryer.QueryContext(ctx, args)
	if err != nil {
		r.call.Finish(err)
		r.release()
		return nil, err
	}
	return r.open(c, inner), nil
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), named(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), named(args))
}

func named(values []driver.Value) []driver.NamedValue {
	args := make([]driver.NamedValue, len(values))
	for i, v := range values {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: v}
	}
	return args
}
