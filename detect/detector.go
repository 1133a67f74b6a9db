package detect

import (
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// flushPatience is how long closing a pool waits for its findings to be delivered.
const flushPatience = 250 * time.Millisecond

// Detector judges one pool. It implements [instrument.Rules].
type Detector struct {
	pool   *instrument.Pool
	config atomic.Pointer[Config]

	logs, handlers queue // apart, so that a flood of values cannot crowd out the log

	watchdog watchdog
	origin   origin
	churn    churn
	stmts    openStatements
}

// New returns the detector of a pool that was opened at the given stack. Target
// tells databases apart and is never emitted; it is empty if unknown.
func New(pool *instrument.Pool, c Config, opened *callsite.Stack, target string) *Detector {
	d := &Detector{pool: pool, origin: origin{stack: opened, target: hashTarget(target)}}
	d.Configure(c)
	d.watchKept()
	return d
}

// Configure replaces the configuration.
func (d *Detector) Configure(c Config) { d.config.Store(&c) }

// CallEnded runs the rules on a statement or a failure. It is on the path of every query.
func (d *Detector) CallEnded(call *instrument.Call) {
	c := d.config.Load()
	if call.Code != "" {
		d.checkConnBusy(call)
		d.checkReadOnly(call)
		d.checkPooler(call)
	}
	if call.IsStatement() {
		if call.Offset > int64(c.Offset) || call.Statement.ListLen > c.Batch || call.Rows > int64(c.Rows) {
			d.checkSizes(call, c)
		}
		if b := d.pool.Settings().Budget; b != nil && (call.Duration > b.QueryTimeout || call.Code != "") {
			d.checkQueryBudget(call, b.QueryTimeout)
		}
		if call.Tag.Listener != nil {
			call.Tag.Listener.(Listener).Query(call)
		}
	}
	if call.Tag.Scope != nil {
		call.Tag.Scope.Notes.(*scope).record(d, call)
	}
}

// Dialed runs the rules on a new connection.
func (d *Detector) Dialed(dial *instrument.Dial) {
	if dial.Code != "" {
		d.origin.failed.Store(true)
		return
	}
	d.checkManyPools(dial.Ctx)
	d.checkChurn(dial)
}

// Resumed runs the rules that wait for a pin's next use.
func (d *Detector) Resumed(pin *instrument.Pin, use instrument.Use) {
	d.checkIdle(pin)
	if n, ok := pin.Notes.(*notes); ok {
		d.confirmNested(pin, n, use)
		d.confirmCall(pin, n, use)
		d.confirmLeak(pin, n, use)
	}
}

// PoolClosed gives the findings still queued a moment, as the program may be about to exit.
func (d *Detector) PoolClosed() {
	deadline := time.Now().Add(flushPatience)
	d.logs.flush(deadline)
	d.handlers.flush(deadline)
}
