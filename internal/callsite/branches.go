package callsite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime"
	"sync"
)

// Branches holds the lines at which database/sql takes the paths that look
// alike to a driver. A line that could not be learnt is zero.
type Branches struct {
	// Handoff is the line of (*DB).conn that resets a connection for a waiter.
	Handoff int
	// Retry is the line of (*DB).retry whose failure is tried again.
	Retry int
	// Surplus is the line of (*DB).putConn that closes a connection for want
	// of an idle slot.
	Surplus int
}

// Learn finds the branches of this build by running a pool in memory, once.
var Learn = sync.OnceValue(func() Branches {
	p := new(probe)
	db := sql.OpenDB(p)
	defer db.Close()
	db.SetMaxOpenConns(1)
	ctx := context.Background()

	_ = db.Ping() // dials
	held, err := db.Conn(ctx)
	if err != nil {
		return Branches{}
	}
	fromIdle := p.reset.ConnLine
	var waiter sync.WaitGroup
	waiter.Go(func() { _ = db.Ping() })
	for db.Stats().WaitCount == 0 {
		runtime.Gosched()
	}
	_ = held.Close()
	waiter.Wait()
	handoff := p.reset.ConnLine

	_, _ = db.Prepare("") // every attempt gets ErrBadConn
	broken := p.closed.PutLine
	db.SetMaxIdleConns(0)
	_ = db.Ping()

	b := Branches{Handoff: distinct(handoff, fromIdle), Surplus: distinct(p.closed.PutLine, broken)}
	if n := len(p.attempts); n > 0 {
		b.Retry = distinct(p.attempts[0], p.attempts[n-1])
	}
	return b
})

// distinct returns line if it tells its branch from the other one.
func distinct(line, other int) int {
	if line == other || other == 0 {
		return 0
	}
	return line
}

// probe is the connector, driver and only connection of the pool in memory.
type probe struct {
	reset, closed SQLCall
	attempts      []int
}

func (p *probe) Connect(context.Context) (driver.Conn, error) { return probeConn{p}, nil }
func (p *probe) Open(string) (driver.Conn, error)             { return probeConn{p}, nil }
func (p *probe) Driver() driver.Driver                        { return p }

type probeConn struct{ *probe }

func (c probeConn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

func (c probeConn) Prepare(string) (driver.Stmt, error) {
	c.attempts = append(c.attempts, Capture().SQL.RetryLine)
	return nil, driver.ErrBadConn
}

func (c probeConn) ResetSession(context.Context) error {
	c.reset = Capture().SQL
	return nil
}

func (c probeConn) Close() error {
	c.closed = Capture().SQL
	return nil
}
