// Package faults makes statements fail on purpose, with an ngrok/sqlmw interceptor:
//
//	injector := new(faults.Injector)
//	db, err := poolwatch.Open(dsn, poolwatch.WithInterceptor(injector))
//	injector.FailNext(driver.ErrBadConn)
//
// The interceptor runs underneath poolwatch, which counts its faults as the driver's.
package faults

import (
	"context"
	"database/sql/driver"
	"sync"

	"github.com/ngrok/sqlmw"
)

// Injector fails the statements that it is told to. Those made with Prepare pass;
// they have hooks of their own. The zero Injector is ready for use.
type Injector struct {
	sqlmw.NullInterceptor

	mu      sync.Mutex
	pending []error
}

// FailNext has each of the next statements fail with one of errs, without reaching
// the server. A nil lets one through.
func (in *Injector) FailNext(errs ...error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pending = append(in.pending, errs...)
}

func (in *Injector) next() (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.pending) > 0 {
		err, in.pending = in.pending[0], in.pending[1:]
	}
	return err
}

// ConnExecContext implements [sqlmw.Interceptor].
func (in *Injector) ConnExecContext(ctx context.Context, conn driver.ExecerContext, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := in.next(); err != nil {
		return nil, err
	}
	return conn.ExecContext(ctx, query, args)
}

// ConnQueryContext implements [sqlmw.Interceptor].
func (in *Injector) ConnQueryContext(ctx context.Context, conn driver.QueryerContext, query string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	if err := in.next(); err != nil {
		return ctx, nil, err
	}
	rows, err := conn.QueryContext(ctx, query, args)
	return ctx, rows, err
}
