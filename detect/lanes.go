package detect

import (
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/shape"
)

// maxLanes bounds the goroutines, and their last runs, that one scope remembers.
const maxLanes = 1024

// pauses adds up the time between one query and the next.
type pauses struct {
	sure time.Duration // spent in the application
	all  time.Duration // with the gaps that end in a wait for a connection
}

func (p pauses) since(then pauses) pauses { return pauses{p.sure - then.sure, p.all - then.all} }

// timeline follows the queries of a scope, or of one goroutine in it.
type timeline struct {
	pauses
	lastEnd instrument.Time
	begun   bool
}

func (t *timeline) add(call *instrument.Call) {
	if !t.begun {
		t.lastEnd, t.begun = call.End, true
		return
	}
	gap := max(0, call.Start.Sub(t.lastEnd))
	t.all += gap
	if !call.Waited {
		t.sure += gap
	}
	t.lastEnd = max(t.lastEnd, call.End)
}

// lane is one goroutine's part of a scope. Loops are judged by lane, so that a
// poller neither hides the N+1 beside it nor loses its own pauses to it.
type lane struct {
	timeline
	goroutine int64
	pass      int64            // the last that it began
	previous  *shape.Statement // the last that it ran
}

// mark is the state of a scope at one run of a shape.
type mark struct {
	goroutine  int64
	key        uint64
	pass       int64
	own, scope pauses
}

type markKey struct {
	tallyKey
	goroutine int64
}

// enter makes the goroutine's lane the current one. A scope on one goroutine
// never touches the maps, and a recycled book keeps their memory.
func (b *book) enter(goroutine int64) {
	if b.lane.goroutine != goroutine {
		b.switchLane(goroutine)
	}
}

func (b *book) switchLane(goroutine int64) {
	if b.lane.goroutine != 0 {
		if b.lanes == nil {
			b.lanes, b.marks = map[int64]lane{}, map[markKey]mark{}
		} else if len(b.lanes) >= maxLanes {
			clear(b.lanes)
			clear(b.marks)
		}
		b.lanes[b.lane.goroutine] = b.lane
		b.lane = b.lanes[goroutine]
	}
	b.lane.goroutine = goroutine
}

// nextPass notes that the current goroutine starts over: with a retry, or the
// next page, chunk or poll.
func (b *book) nextPass() {
	b.pass++
	b.lane.pass = b.pass
}

// retry is nextPass after a failure.
func (b *book) retry() {
	b.nextPass()
	b.retried = b.pass
}

// switchRun makes t.last the current goroutine's last run of t, and reports
// whether it has one. If not, t.last stays another goroutine's.
func (b *book) switchRun(t *tally) bool {
	if len(b.marks) >= maxLanes {
		clear(b.marks)
	}
	b.marks[markKey{t.key, t.last.goroutine}] = t.last
	own, ok := b.marks[markKey{t.key, b.lane.goroutine}]
	if ok {
		t.last = own
	}
	return ok
}
