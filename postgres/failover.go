package postgres

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
)

// pingLimit bounds the reset of a connection. It is well above a round trip
// within a region, and a reset that overruns it costs only a new connection.
const pingLimit = 250 * time.Millisecond

// Failover decides which of pgx's connections a pool may use again.
type Failover struct {
	// Writable refuses connections to a server that has turned read-only.
	Writable bool
}

// Reset resets conn within a bound, and answers ErrBadConn if it is of no more use.
func (f Failover) Reset(ctx context.Context, conn driver.SessionResetter) error {
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	err := conn.ResetSession(ctx)
	if err == nil && f.demoted(conn) {
		return driver.ErrBadConn
	}
	return err
}

// Keep reports whether conn may go back to the pool.
func (f Failover) Keep(conn driver.Conn) bool { return !f.demoted(conn) }

// demoted goes by what the server has reported, as PostgreSQL 14 and later do.
func (f Failover) demoted(conn any) bool {
	c, ok := conn.(*stdlib.Conn)
	if !ok || !f.Writable {
		return false
	}
	pg := c.Conn().PgConn()
	return pg.ParameterStatus("default_transaction_read_only") == "on" || pg.ParameterStatus("in_hot_standby") == "on"
}
