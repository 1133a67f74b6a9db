package driver

import (
	"context"
	"database/sql/driver"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ngrok/sqlmw"

	"github.com/poolwatch/poolwatch/instrument"
)

// Hooks adapts the decorator to one driver or pool. Any field may be nil.
type Hooks struct {
	// Interceptor runs between the decorator and the driver, on connections
	// dialled from now on.
	Interceptor sqlmw.Interceptor
	// Connected is told of each new connection.
	Connected func(driver.Conn)
	// Lost reports whether the driver knows a connection to be unusable. It only
	// explains why one is closed.
	Lost func(driver.Conn) bool
	// Guard may refuse connections that the driver would use again.
	Guard Guard
}

// Guard overrules a driver on whether a connection may be used again.
type Guard interface {
	// Reset runs in place of the connection's ResetSession.
	Reset(ctx context.Context, conn driver.SessionResetter) error
	// Keep is asked when a connection that the driver calls valid returns.
	Keep(conn driver.Conn) bool
}

// Connector is a decorated connector: one pool.
type Connector struct {
	// Owner is for whoever made the connector, to find its own state again.
	Owner any

	inner  driver.Connector
	pool   *instrument.Pool
	hooks  *atomic.Pointer[Hooks] // apart, so that connections do not keep the connector alive
	driver func() *Driver

	cleanup runtime.Cleanup
}

// NewConnector decorates inner, reporting to pool, which it closes in the end.
// Open serves those who take the Driver from the connector and open another.
func NewConnector(inner driver.Connector, pool *instrument.Pool, open Opener) *Connector {
	c := &Connector{inner: inner, pool: pool, hooks: new(atomic.Pointer[Hooks])}
	c.hooks.Store(new(Hooks))
	c.driver = sync.OnceValue(func() *Driver { return &Driver{inner: inner.Driver(), open: open, connector: c} })
	// Some wrappers around a connector do not pass Close on.
	c.cleanup = runtime.AddCleanup(c, func(p *instrument.Pool) { go p.Close() }, pool)
	return c
}

// Pool returns the pool that the connector reports to.
func (c *Connector) Pool() *instrument.Pool { return c.pool }

// SetHooks replaces the hooks.
func (c *Connector) SetHooks(h Hooks) { c.hooks.Store(&h) }

// Driver implements [driver.Connector].
func (c *Connector) Driver() driver.Driver { return c.driver() }

// Connect implements [driver.Connector].
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) { return c.connect(ctx, nil) }

func (c *Connector) connect(ctx context.Context, closed func()) (driver.Conn, error) {
	hooks := c.hooks.Load()
	var raw driver.Conn
	state, err := c.pool.Dial(ctx, func() (err error) {
		if hooks.Interceptor != nil {
			raw, err = hooks.Interceptor.ConnectorConnect(ctx, c.inner)
		} else {
			raw, err = c.inner.Connect(ctx)
		}
		if err == nil && hooks.Connected != nil {
			hooks.Connected(raw)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	conn := &conn{raw: raw, calls: callsOf(raw), state: state, pool: c.pool, hooks: c.hooks, closed: closed}
	if hooks.Interceptor != nil {
		conn.intercept(hooks.Interceptor)
	}
	return conn.variant(), nil
}

// Close releases the pool and closes the inner connector, if it can be closed.
func (c *Connector) Close() error {
	c.cleanup.Stop() // it holds the pool, and so a watched *sql.DB, and so c
	defer c.pool.Close()
	if closer, ok := c.inner.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
