package detect

import (
	"fmt"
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
	// pacedPause makes one of any run.
	pacedPause = 100 * time.Millisecond
	// longList makes a chunk of a run whatever its key.
	longList = 10
)

// tally counts the runs of one shape on one pool.
type tally struct {
	key       tallyKey
	statement *shape.Statement
	stack     *callsite.Stack // of most runs, by the Boyer-Moore vote
	votes     int64

	runs          int64
	turns, polls  int64 // runs that were turns of a loop; those that were polls
	pass          int64
	inPass, burst int64 // runs in that pass; the most in any
	lastKey       uint64
	pausedAt      time.Duration
	listed        bool // some run had a list of several items
}

func (t *tally) loops() bool { return t.turns > 0 && 2*t.turns >= t.runs-1 }

func (b *book) polls() bool {
	return slices.ContainsFunc(b.tallies, func(t tally) bool { return t.polls > 1 && 2*t.polls >= t.runs-1 })
}

// repeatsByNature reports whether batching is no answer for this statement.
func repeatsByNature(s *shape.Statement) bool {
	switch s.Operation {
	case shape.Transaction, shape.Session, shape.DDL, shape.Copy:
		return true
	default:
		return s.Traits.Has(shape.ReadsCatalog | shape.SetsConfig)
	}
}

func (b *book) tallyRun(d *Detector, call *instrument.Call) {
	s := call.Statement
	b.claims = b.claims || s.Traits.Has(shape.SkipsLocked)
	if repeatsByNature(s) || call.Stack.Migration || Allows(call.Tag, RepeatedQuery) {
		return
	}
	t := b.tallyOf(tallyKey{d, s.Hash})
	if t == nil {
		return
	}
	t.listed = t.listed || s.ListLen > 1
	if t.pass != b.pass {
		t.inPass = 0
	}
	if t.runs++; t.runs > 1 && t.turn(call, b.paused-t.pausedAt) && t.loops() {
		b.pass++
	}
	t.inPass++
	t.statement, t.pass, t.burst, t.lastKey, t.pausedAt = s, b.pass, max(t.burst, t.inPass), call.Key, b.paused
	switch {
	case t.votes == 0:
		t.stack, t.votes = call.Stack, 1
	case t.stack.Location == call.Stack.Location:
		t.votes++
	default:
		t.votes--
	}
}

// turn reports, and counts, whether the run is a turn of a loop that is meant to repeat.
func (t *tally) turn(call *instrument.Call, paused time.Duration) bool {
	s, sameKey := call.Statement, call.Key == t.lastKey
	poll := paused >= pacedPause || sameKey && paused >= pollPause
	advances := t.listed || s.Traits.Has(shape.HasRange|shape.HasOffset|shape.HasArray|shape.FetchesCursor) ||
		len(s.Writes) > 0 && s.Traits.Has(shape.HasLimit)
	if poll && sameKey {
		t.polls++
	}
	turn := poll || sameKey && advances || s.ListLen >= longList
	if turn {
		t.turns++
	}
	return turn
}

func (s *scope) checkRepeats(b *book) {
	for i := range b.tallies {
		t := &b.tallies[i]
		d := t.key.detector
		if t.burst < int64(d.config.Load().Repeats) || t.loops() || s.streams(b) {
			continue
		}
		fix := "Fetch them all with one query: WHERE key = ANY($1), or a join."
		if t.statement.Operation == shape.Insert {
			fix = "Insert them with one statement: several VALUES rows, unnest($1), or COPY."
		} else if t.statement.Operation != shape.Select {
			fix = "Change them all with one statement: WHERE key = ANY($1), or a join with unnest($1)."
		}
		d.report(evidence{s, s.tag, t.stack, t.statement}, Finding{
			Kind: RepeatedQuery, Count: t.runs, Fix: fix,
			Message: fmt.Sprintf("one query ran %d times in one scope, from %s (N+1)", t.runs, at(t.stack)),
		})
	}
}
