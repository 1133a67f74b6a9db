package instrument

import (
	"io"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// Timing a row costs more than reading one. So rows are timed only while the
// application pauses between them. Once it reads on at once, the connection is
// "reading": Next only steps a counter, which is odd inside the driver. The
// watchdog samples the counter, and asks for the next row to be timed again.
const (
	// quickRow is the longest gap between rows that counts as reading on.
	quickRow = 20 * time.Microsecond
	// timedEvery bounds the rows that share an untimed span.
	timedEvery = 512
	// promptUses is how often a QueryRow is timed before it is trusted to read on.
	promptUses = 16
	// An untimed span that exceeds longPause, and usualRow for each of its rows,
	// holds a pause of the server or of the application. To learn whose, the rest
	// of those rows and the next unevenUses of that stack are timed throughout.
	longPause  = time.Millisecond
	usualRow   = 5 * time.Microsecond
	unevenUses = 16
)

// sample is the watchdog's look at a connection that is reading.
type sample struct {
	taken bool
	step  uint32
	at    Time
}

// outside reports whether the application has not been in Next since the sample.
func (s *sample) outside(step uint32) bool { return s.taken && s.step == step && step%2 == 0 }

// The step is one aligned word with one writer, and a stale value only delays
// the watchdog by a round. Atomic stores would triple the cost of a row.

//go:norace
func (c *Conn) loadStep() uint32 { return c.step }

//go:norace
func (c *Conn) stepIn() { c.step |= 1 }

//go:norace
func (c *Conn) stepOut() { c.step = (c.step | 1) + 1 }

func (c *Conn) sampleLocked(now Time) {
	if c.activity != reading {
		return
	}
	c.attention.Store(true)
	if step := c.loadStep(); !c.sample.taken || c.sample.step != step {
		c.sample = sample{taken: true, step: step, at: max(now, c.since)}
	}
}

// scansPromptly reports whether the stack is that of a QueryRow which is known
// to be scanned at once. Such a query is reading from its start.
func scansPromptly(s *callsite.Stack) bool { return s.Prompt.Load() >= promptUses }

// judgeSpan looks for a pause in a span of untimed rows.
func (call *Call) judgeSpan(span time.Duration) {
	if rows := call.Rows - call.conn.untimedFrom; span > longPause+time.Duration(rows)*usualRow && !call.Stack.SQL.Has(callsite.ViaQueryRow) {
		call.careful = true
		call.Stack.Uneven.Store(unevenUses)
	}
}

// Opened reports that a query has returned rows.
func (call *Call) Opened() {
	c := call.conn
	if c.openRows++; c.openRows == 1 {
		c.rowsFrom = call.Stack
	}
	if c.activity == reading && !c.attention.Load() {
		c.untimed = call
	} else {
		c.pause(c.clock.now())
		call.Answered = call.Duration
	}
	c.stepOut()
	uses := call.Stack.Uneven.Load()
	if call.careful = uses > 0; call.careful {
		call.Stack.Uneven.Store(uses - 1)
	}
	if c.pin.Kind == PinRows {
		c.hold(c.pin.Goroutine)
	}
}

// EnterRows reports a call on the rows, such as Next or Close.
func (call *Call) EnterRows() {
	if c := call.conn; c.untimed != call || c.attention.Load() {
		call.enterTimed()
	}
	call.conn.stepIn()
}

func (call *Call) enterTimed() {
	c := call.conn
	now := c.clock.now()
	if !c.pinned {
		return // rows that outlived the Conn.Raw that made them
	}
	// Only the owner writes these, so it may read them unlocked.
	quick := c.activity == idle && now.Sub(c.since) <= quickRow
	single := call.Stack.SQL.Has(callsite.ViaQueryRow)
	if single && call.Rows == 0 {
		uses := int32(0)
		if quick {
			uses = min(call.Stack.Prompt.Load()+1, promptUses)
		}
		call.Stack.Prompt.Store(uses)
	}
	if call.careful && now.Sub(c.since) > longPause {
		call.Stack.Uneven.Store(unevenUses)
	}
	if single || quick && call.Rows > 0 && !call.careful {
		c.resume(call, reading, now)
		c.untimed, c.untimedFrom = call, call.Rows
	} else {
		c.resume(call, busy, now)
	}
}

// LeaveRow reports that Next has returned a row.
func (call *Call) LeaveRow() {
	call.Rows++
	if c := call.conn; c.untimed != call || call.Rows%timedEvery == 0 || c.attention.Load() {
		call.leaveTimed()
	}
	call.conn.stepOut()
}

func (call *Call) leaveTimed() {
	if c := call.conn; c.pinned {
		c.pause(c.clock.now())
	}
}

// LeaveRows reports that a call on the rows has returned err and no row.
func (call *Call) LeaveRows(err error) {
	if err != nil && err != io.EOF { //nolint:errorlint // as database/sql compares
		call.fail(OpRows, err)
	}
	if c := call.conn; c.untimed != call && c.pinned {
		now := c.clock.now()
		c.mu.Lock()
		c.advanceLocked(reading, now) // Close usually follows
		c.mu.Unlock()
		c.untimed, c.untimedFrom = call, call.Rows
	}
	call.conn.stepOut()
}

// Closed reports that closing the rows has returned err.
func (call *Call) Closed(err error) {
	c := call.conn
	if !c.pinned {
		c.stepOut()
		return
	}
	call.End = c.clock.now()
	if err != nil && call.Code == "" { // drivers repeat the error of Next
		call.fail(OpRows, err)
	}
	c.openRows--
	call.finish(c.pin.Kind == PinRows)
	c.stepOut()
}

// MoveTo goes on with the open rows of call in other memory.
func (call *Call) MoveTo(to *Call) {
	*to = *call
	if c := call.conn; c.current == call {
		c.current, c.untimed = to, to
	}
	call.forget()
}
