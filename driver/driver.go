// Package driver decorates a database/sql driver. It forwards every call as
// database/sql would have made it, and reports it to the instrument package.
//
// Applications use it through the poolwatch package.
package driver

import (
	"context"
	"database/sql/driver"
	"io"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// Opener makes the pool for a connector of the inner driver.
type Opener func(dsn string, inner driver.Connector) (*Connector, error)

// Driver is a decorated driver.
type Driver struct {
	inner     driver.Driver
	open      Opener
	connector *Connector // set on the Driver that a Connector returns

	mu     sync.Mutex
	direct map[string]*directPool // by DSN
}

const directLinger = 10 * time.Minute

// directPool stands for the pool of a caller that uses Open and no connector.
// Nothing tells when that pool is closed, unless it has a connection just then.
// So without any it lingers, and its counters go on if another comes.
type directPool struct {
	connector *Connector
	conns     int
	timer     *time.Timer
}

// Wrap decorates inner. Each connector that it opens is a pool of its own.
func Wrap(inner driver.Driver, open Opener) *Driver { return &Driver{inner: inner, open: open} }

// ConnectorOf returns the connector behind the result of (*sql.DB).Driver, or
// nil if that is not one of this package.
func ConnectorOf(d driver.Driver) *Connector {
	if d, ok := d.(*Driver); ok {
		return d.connector
	}
	return nil
}

// OpenConnector implements [driver.DriverContext].
func (d *Driver) OpenConnector(dsn string) (driver.Connector, error) {
	var inner driver.Connector = dsnConnector{d.inner, dsn}
	if opener, ok := d.inner.(driver.DriverContext); ok {
		var err error
		if inner, err = opener.OpenConnector(dsn); err != nil {
			return nil, err
		}
	}
	c, err := d.open(dsn, inner)
	if err != nil {
		if closer, ok := inner.(io.Closer); ok {
			_ = closer.Close() // nobody else has it
		}
		return nil, err
	}
	return c, nil
}

// Open implements [driver.Driver]. Only wrappers around this one call it.
func (d *Driver) Open(dsn string) (driver.Conn, error) {
	pool, err := d.acquire(dsn)
	if err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { d.release(dsn, pool) })
	conn, err := pool.connector.connect(context.Background(), release)
	if err != nil {
		release()
	}
	return conn, err
}

func (d *Driver) acquire(dsn string) (*directPool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	pool := d.direct[dsn]
	if pool == nil {
		c, err := d.open(dsn, dsnConnector{d.inner, dsn})
		if err != nil {
			return nil, err
		}
		if d.direct == nil {
			d.direct = map[string]*directPool{}
		}
		pool = &directPool{connector: c}
		d.direct[dsn] = pool
	}
	pool.conns++
	return pool, nil
}

func (d *Driver) release(dsn string, pool *directPool) {
	linger := directLinger
	if via := callsite.Capture().SQL; via.Has(callsite.ViaDBClose) || via == (callsite.SQLCall{}) {
		linger = 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if pool.conns--; pool.conns > 0 {
		return
	}
	if pool.timer != nil {
		pool.timer.Stop()
	}
	// Never here: closing waits for the log, and database/sql may hold a lock.
	pool.timer = time.AfterFunc(linger, func() {
		d.mu.Lock()
		unused := pool.conns == 0 && d.direct[dsn] == pool
		if unused {
			delete(d.direct, dsn)
		}
		d.mu.Unlock()
		if unused {
			pool.connector.pool.Close()
		}
	})
}

// dsnConnector is the connector of a driver that has none.
type dsnConnector struct {
	driver driver.Driver
	dsn    string
}

func (c dsnConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.dsn) }
func (c dsnConnector) Driver() driver.Driver                        { return c.driver }
