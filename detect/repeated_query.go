package detect

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

// An N+1 asks about one key after another, without a break. A loop that is
// meant to repeat asks about the same key: for its next page or chunk, or again
// after a pause. Each turn of such a loop, and each failure, starts a new pass,
// and only runs within one pass count towards the threshold.
const (
	// pollPause is the least pause that makes a run with the same key a poll.
	pollPause = 500 * time.Microsecond
	// passPause is the least with which a poll starts a pass. The work between
	// the queries of an N+1 easily takes longer than pollPause.
	passPause = 5 * time.Millisecond
	// pacedPause makes a poll of any run.
	pacedPause = 100 * time.Millisecond
	// longList makes a chunk of a run whatever its key.
	longList = 10
)

// tally counts the runs of one shape on one pool.
type tally struct {
	key       tallyKey
	statement *shape.Statement
	stack     *callsite.Stack // of most runs that were no turns, by the Boyer-Moore vote
	listener  any             // of that run
	votes     int64
	last      mark
	listed    bool // some run had a list of several items

	runs          int64
	reruns        int64 // by a goroutine that had run it before
	turns, polls  int64 // runs that were turns of a loop; those that were polls
	openers       int64 // other runs that were the first of a pass
	inPass, burst int64 // runs in this pass; the most in any
	inWalk, walk  int64 // changes of key in a row on one goroutine; the most
}

// repeats reports whether the shape is an N+1 of at least n runs.
func (t *tally) repeats(n int64) bool {
	mostlyLoops := t.turns+t.openers > 0 && 2*(t.turns+t.openers) >= t.runs-1
	return t.burst >= n && !mostlyLoops || t.walk+1 >= n
}

func (b *book) polls() bool {
	return slices.ContainsFunc(b.tallies, func(t tally) bool { return t.polls > 1 && 2*t.polls >= t.runs-1 })
}

// repeatsByNature reports whether batching is no answer for this statement.
func repeatsByNature(s *shape.Statement) bool {
	switch s.Operation {
	case shape.Transaction, shape.Session, shape.DDL, shape.Copy:
		return true
	default:
		return s.Traits.Has(shape.ReadsCatalog | shape.SetsConfig | shape.SkipsLocked)
	}
}

// claim counts the jobs that a worker takes from a queue.
func (b *book) claim(call *instrument.Call) {
	if call.Op == instrument.OpQuery {
		b.jobs += max(call.Rows, 1)
	} else {
		b.jobs = math.MaxInt32 // an Exec does not show how many
	}
}

func (b *book) tallyRun(d *Detector, call *instrument.Call) {
	s := call.Statement
	if s.Traits.Has(shape.SkipsLocked) {
		b.claim(call)
	}
	if repeatsByNature(s) || call.Stack.Migration || Allows(call.Tag, RepeatedQuery) {
		return
	}
	t := b.tallyOf(tallyKey{d, s.Hash})
	if t == nil {
		return
	}
	t.statement, t.listed = s, t.listed || s.ListLen > 1
	if t.runs++; t.runs == 1 || !b.judge(t, call) {
		t.vote(call)
	}
	t.inPass++
	t.burst = max(t.burst, t.inPass)
	t.last.goroutine, t.last.key, t.last.pass = b.lane.goroutine, call.Key, b.pass
	t.last.own, t.last.scope = b.lane.pauses, b.pauses
	b.lane.previous = s
}

func (t *tally) vote(call *instrument.Call) {
	switch {
	case t.votes == 0:
		t.stack, t.listener, t.votes = call.Stack, call.Tag.Listener, 1
	case t.stack.Location == call.Stack.Location:
		t.votes++
	default:
		t.votes--
	}
}

// judge compares a run with the one before, and reports whether it is a turn
// of a loop that is meant to repeat.
func (b *book) judge(t *tally, call *instrument.Call) (turn bool) {
	last, switched := &t.last, t.last.goroutine != b.lane.goroutine
	paused, newPass := b.since(last.scope), b.pass > last.pass
	if !switched || b.switchRun(t) {
		t.reruns++
		paused, newPass = b.lane.since(last.own), b.lane.pass > last.pass
	}
	s, sameKey := call.Statement, call.Key == last.key
	chunks := t.listed || s.Traits.Has(shape.HasOffset|shape.HasArray|shape.FetchesCursor) ||
		len(s.Writes) > 0 && s.Traits.Has(shape.HasLimit|shape.HasRange)
	advances := chunks || s.Traits.Has(shape.HasRange)
	poll := sameKey && paused.all >= pollPause
	// A range that gives one row may be a question asked again for each item.
	leads := paused.sure >= pacedPause || s.ListLen >= longList ||
		sameKey && (paused.all >= passPause || chunks || advances && call.Rows > 1 || retriesUpdate(s, b.lane.previous))
	turn = leads || poll || sameKey && advances

	if poll && b.retried <= last.pass { // a back-off is no polling
		t.polls++
	}
	if newPass {
		t.inPass = 0
	}
	switch {
	case turn:
		if t.turns++; leads && 2*t.turns >= t.reruns {
			b.nextPass()
		}
	case newPass:
		t.openers++
	}
	if t.inWalk++; turn || newPass || sameKey || advances || switched {
		t.inWalk = 0
	}
	t.walk = max(t.walk, t.inWalk)
	return turn
}

// retriesUpdate reports whether s reads again what the statement before it
// tried to update by key and version. Optimistic locking fails with no error.
func retriesUpdate(s, before *shape.Statement) bool {
	return before != nil && before.Operation == shape.Update && before.KeyArgs[1] != 0 && s.Operation == shape.Select &&
		len(before.Writes) > 0 && slices.Contains(s.Reads, before.Writes[0])
}

func (s *scope) checkRepeats(b *book) {
	for i := range b.tallies {
		t := &b.tallies[i]
		d := t.key.detector
		// A worker may run a shape a few times for each of its jobs.
		if n := int64(d.config.Load().Repeats); !t.repeats(n) || t.runs/n < b.jobs || s.streams() {
			continue
		}
		fix := "Fetch them all with one query: WHERE key = ANY($1), or a join."
		if t.statement.Operation == shape.Insert {
			fix = "Insert them with one statement: several VALUES rows, unnest($1), or COPY."
		} else if t.statement.Operation != shape.Select {
			fix = "Change them all with one statement: WHERE key = ANY($1), or a join with unnest($1)."
		}
		tag := s.tag
		tag.Listener = t.listener // it may be the pool's, or have been set inside the scope
		d.report(evidence{s, tag, t.stack, t.statement}, Finding{
			Kind: RepeatedQuery, Count: t.runs, Fix: fix,
			Message: fmt.Sprintf("one query ran %d times in one scope, from %s (N+1)", t.runs, at(t.stack)),
		})
	}
}
