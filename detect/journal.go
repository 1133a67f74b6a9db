package detect

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/release"
	"github.com/poolwatch/poolwatch/shape"
)

const journalSize = 32

// run is what a scope keeps of an [instrument.Call].
type run struct {
	detector       *Detector
	statement      *shape.Statement
	stack          *callsite.Stack
	listener       any
	start, end     instrument.Time
	took, answered time.Duration
	rows           int64
	key            uint64
	items          int
	allowed        uint32
	op             instrument.Op
	waited         bool
}

func (r *run) set(d *Detector, call *instrument.Call) {
	r.detector, r.statement, r.stack, r.listener = d, call.Statement, call.Stack, call.Tag.Listener
	r.start, r.end, r.took, r.answered = call.Start, call.End, call.Duration, call.Answered
	r.rows, r.key, r.items = call.Rows, call.Key, call.Items
	r.allowed, r.op, r.waited = call.Tag.Allowed, call.Op, call.Waited
}

func (r *run) allows(k Kind) bool { return Allows(instrument.Tag{Allowed: r.allowed}, k) }

// journal holds the latest statements of the goroutine that began a scope, until
// they go into its book. That goroutine adds them without a lock, and most scopes
// end with nothing in it that the rules must look at.
type journal struct {
	added atomic.Uint64
	taken uint64 // under the scope's lock, until that has ended
	runs  [journalSize]run
}

var journals = sync.Pool{New: func() any { return new(journal) }}

// add reports whether there was room. Only the scope's own goroutine calls it.
func (j *journal) add(d *Detector, call *instrument.Call) bool {
	n := j.added.Load()
	if n >= journalSize {
		return false
	}
	j.runs[n].set(d, call)
	release.Store(&j.added, n+1)
	return true
}

// take returns the runs added since the last take. A nil journal has none.
func (j *journal) take() []run {
	if j == nil {
		return nil
	}
	from := j.taken
	j.taken = j.added.Load()
	return j.runs[from:j.taken]
}

// reset makes room. Only the scope's own goroutine calls it, after a take.
func (j *journal) reset() {
	clear(j.runs[:j.taken])
	j.taken = 0
	release.Store(&j.added, 0)
}

// onePool reports whether the runs were all on the same pool.
func onePool(runs []run) bool {
	for i := range runs {
		if runs[i].detector != runs[0].detector {
			return false
		}
	}
	return true
}
