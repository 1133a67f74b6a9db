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

// A shape is an N+1 on either of two counts. A burst is so many runs in one
// pass, unless most are turns of a loop that is meant to repeat: one that asks
// about the same key for its next page or chunk, or again after a pause. Each
// such turn, and each failure, starts a pass. A walk is so many new keys on one
// goroutine, and takes more to excuse.
const (
	// pollPeriod is the least time from one poll to the next, half of it a pause.
	pollPeriod = 4 * time.Millisecond
	// pacedPause makes a turn of any run.
	pacedPause = 100 * time.Millisecond
	// longList is the least number of items or rows that is surely a chunk or page.
	longList = 10
	// pollKeys is how many keys one round of polling may ask about.
	pollKeys = 4
	// longWait is how many polls make a wait for one key, and no step of a walk.
	longWait = 4
)

// tally counts the runs of one shape on one pool.
type tally struct {
	key       tallyKey
	statement *shape.Statement
	stack     *callsite.Stack // of most runs that were no turns, by the Boyer-Moore vote
	listener  any             // of that run
	votes     int64
	last      mark
	order     int32 // of its first run among the scope's shapes
	listed    bool  // some run had a list or array of several items

	runs          int64
	reruns        int64         // by a goroutine that had run it before
	turns         int64         // runs that were turns of a loop
	openers       int64         // other runs that were the first of a pass
	inPass, burst int64         // runs in this pass; the most in any
	inWalk, walk  int32         // new keys in this walk; the most in any
	polls, waits  int32         // turns that were polls; those since the last new key
	polled        time.Duration // in the polls and the pauses just before them
}

// repeats reports whether the shape is an N+1 of at least n runs.
func (t *tally) repeats(n int64) bool {
	mostlyLoops := t.turns+t.openers > 0 && 2*(t.turns+t.openers) >= t.runs-1
	return t.burst >= n && !mostlyLoops || int64(t.walk)+1 >= n
}

// polled returns the time that the scope spent on polling.
func (b *book) polled() (total time.Duration) {
	for i := range b.tallies {
		if t := &b.tallies[i]; t.polls > 1 && 2*int64(t.polls) >= t.runs-pollKeys {
			total += t.polled
		}
	}
	return total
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
func (b *book) claim(r *run) {
	if r.op == instrument.OpQuery {
		b.jobs += max(r.rows, 1)
	} else {
		b.jobs = math.MaxInt32 // an Exec does not show how many
	}
}

func (b *book) tallyRun(r *run) {
	s := r.statement
	if s.Traits.Has(shape.SkipsLocked) {
		b.claim(r)
	}
	if repeatsByNature(s) || r.stack.Migration || r.allows(RepeatedQuery) {
		return
	}
	t := b.tallyOf(tallyKey{r.detector, s.Hash})
	if t == nil {
		return
	}
	key, items := r.key, r.items
	t.statement, t.listed = s, t.listed || items > 1
	if t.runs++; t.runs == 1 || !b.judge(t, r) {
		t.vote(r)
	}
	t.inPass++
	t.burst = max(t.burst, t.inPass)
	t.last.goroutine, t.last.key, t.last.pass = b.lane.goroutine, key, b.pass
	t.last.own, t.last.scope = b.lane.pauses, b.pauses
	b.lane.previous = s
}

func (t *tally) vote(r *run) {
	switch {
	case t.votes == 0:
		t.stack, t.listener, t.votes = r.stack, r.listener, 1
	case t.stack.Location == r.stack.Location:
		t.votes++
	default:
		t.votes--
	}
}

// judge compares a run with the one before, and reports whether it is a turn
// of a loop that is meant to repeat.
func (b *book) judge(t *tally, r *run) (turn bool) {
	last, switched := &t.last, t.last.goroutine != b.lane.goroutine
	paused, newPass := b.since(last.scope), b.pass > last.pass
	if !switched || b.switchRun(t) {
		t.reruns++
		paused, newPass = b.lane.since(last.own), b.lane.pass > last.pass
	}
	s := r.statement
	key, items := r.key, r.items
	sameKey := key == last.key
	known := sameKey || last.recall(key)
	poll := known && last.polls(sameKey, paused.all+min(paused.all, r.took) >= pollPeriod)
	paced := paused.sure >= pacedPause || s.ListLen >= longList

	pages := s.Traits.Has(shape.HasRange | shape.HasOffset | shape.FetchesCursor)
	chunks := t.listed || s.Traits.Has(shape.HasOffset|shape.FetchesCursor) ||
		len(s.Writes) > 0 && s.Traits.Has(shape.HasLimit|shape.HasRange)
	advances := sameKey && (pages || chunks)
	// A range that gives one row may be a question asked again for each item.
	leads := poll || paced || advances && (chunks || r.rows > 1) || sameKey && retriesUpdate(s, b.lane.previous)
	turn = leads || advances

	if poll && b.retried <= last.pass { // a back-off is no polling
		t.polls++
		t.polled += b.gap + r.took
	}
	switch {
	case switched || paced || advances || b.lane.excuses(t):
		t.inWalk = 0
	case poll:
		if t.waits++; t.waits >= longWait {
			t.inWalk = 0
		}
	case !known && b.lane.failed <= last.pass:
		t.inWalk, t.waits = t.inWalk+1, 0
		t.walk = max(t.walk, t.inWalk)
	}
	if newPass {
		t.inPass = 0
	}
	if !turn {
		if newPass {
			t.openers++
		}
		return false
	}
	if t.turns++; leads && 2*t.turns >= t.reruns {
		b.nextPass()
		switch {
		case pages && r.rows >= longList:
			b.lane.restarted = b.pass
		case pages || poll || !t.listed || items >= longList: // a short list may be one item's children
			b.lane.led, b.lane.leader = b.pass, t.order
		}
	}
	return true
}

// excuses reports whether the goroutine's loop has begun a new turn since t
// last ran. The statement that drives a loop comes before the lookups that
// depend on it, while a write may be the checkpoint of any.
func (l *lane) excuses(t *tally) bool {
	driven := l.leader < t.order || l.leader > t.order && t.statement.Operation != shape.Select
	return l.restarted > t.last.pass || l.led > t.last.pass && driven
}

// recall notes a change of key, and reports whether the new one is a recent one.
func (m *mark) recall(key uint64) bool {
	known := slices.Contains(m.before[:], key)
	m.before = [...]uint64{m.key, m.before[0], m.before[1]}
	return known
}

// polls reports whether a run with a recent key is a poll: it follows a pause,
// or asks about another key of the round that did.
func (m *mark) polls(sameKey, paused bool) bool {
	switch {
	case paused:
		m.round = pollKeys
	case sameKey:
		m.round = 0
	case m.round > 0:
		m.round--
	}
	return m.round > 0
}

// retriesUpdate reports whether s reads again what the statement before it
// tried to update by key and version. Optimistic locking fails with no error.
func retriesUpdate(s, before *shape.Statement) bool {
	return before != nil && before.Operation == shape.Update && before.KeyArgs[1] != 0 && s.Operation == shape.Select &&
		len(before.Writes) > 0 && slices.Contains(s.Reads, before.Writes[0])
}

// mayRepeat reports false if no shape has enough runs for a finding.
func (d *Detector) mayRepeat(runs []run) bool {
	n := d.config.Load().Repeats
	var counts [256]uint8 // shapes that share one count as one
	for i := range runs {
		count := &counts[uint8(runs[i].statement.Hash)]
		if *count++; int(*count) >= n {
			return true
		}
	}
	return false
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
