package detect

import (
	"context"
	"slices"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

// evidence is where a finding comes from. Stack and statement may be nil.
type evidence struct {
	ctx       context.Context
	tag       instrument.Tag
	stack     *callsite.Stack
	statement *shape.Statement
}

func ofCall(call *instrument.Call) evidence {
	return evidence{call.Ctx, call.Tag, call.Stack, call.Statement}
}

func ofPin(pin *instrument.Pin) evidence {
	return evidence{pin.Ctx, pin.Tag, pin.Site(), pin.Statement}
}

// silent reports whether findings of kind k are unwanted under tag.
func (d *Detector) silent(k Kind, tag instrument.Tag) bool {
	return Allows(tag, k) || slices.Contains(d.config.Load().Silenced, k)
}

// report completes f from e, counts it and hands it on. It returns whether f
// goes to the log. It runs none of the application's code, and never blocks.
func (d *Detector) report(e evidence, f Finding) (logged bool) {
	if d.silent(f.Kind, e.tag) {
		return false
	}
	c := d.config.Load()
	f.Time, f.Pool, f.Scope = time.Now(), d.pool.Name(), nameOf(e.tag)
	if e.stack != nil {
		f.Site = e.stack.Location
	}
	if e.statement != nil {
		f.Shape = e.statement.Shape
	}
	d.pool.CountFinding(string(f.Kind), f.Scope)

	logger := c.logger()
	logged, suppressed := admit(logger, &f, c.LogInterval)
	listener, _ := e.tag.Listener.(Listener)
	if e.stack != nil && (logged || listener != nil || len(c.Handlers) > 0) {
		f.Stack = e.stack.Frames()
	}
	if logged {
		remember(f)
		d.deliver(&d.logs, func() { logFinding(logger, &f, suppressed) })
	}
	for _, handle := range c.Handlers {
		d.deliver(&d.handlers, func() { handle(f) })
	}
	if listener != nil {
		listener.Finding(f)
	}
	for _, s := range subscribers.All() {
		(*s)(e.ctx, &f)
	}
	return logged
}

func (d *Detector) deliver(q *queue, job func()) {
	if !q.push(job) {
		d.pool.Overflow(instrument.LimitDelivery)
	}
}

// at names a stack's line in a message.
func at(s *callsite.Stack) string {
	if s.Location == "" {
		return "an unknown line"
	}
	return s.Site.Short()
}

// brief rounds a duration for a message.
func brief(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
