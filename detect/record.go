package detect

import (
	"context"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// record notes a statement or a failure: in the journal if it can, else in the book.
func (s *scope) record(d *Detector, call *instrument.Call) {
	// A failure, or a table that may be read stale, cannot wait in the journal.
	canWait := goid.Get() == s.state.Owner() && call.Code == "" && d.pool.Settings().Role == ""
	if !canWait || s.journal == nil || !s.journal.add(d, call) {
		s.recordSlowly(d, call, canWait)
	}
}

func (s *scope) recordSlowly(d *Detector, call *instrument.Call, canWait bool) {
	s.mu.Lock()
	var table string
	var written *callsite.Stack
	switch {
	case s.ended:
	case canWait:
		s.makeRoomLocked()
		s.journal.add(d, call)
	default:
		table, written = s.openBookLocked().record(d, call, goid.Get())
	}
	s.mu.Unlock()
	if written != nil {
		d.reportStaleRead(call, table, written)
	}
}

// makeRoomLocked leaves the journal empty. Only the scope's own goroutine calls it.
func (s *scope) makeRoomLocked() {
	if s.journal == nil {
		s.journal = journals.Get().(*journal)
		return
	}
	s.openBookLocked()
	s.journal.reset()
}

// openBookLocked returns the book, with all that the journal holds entered.
func (s *scope) openBookLocked() *book {
	s.book = s.enter(s.book, s.journal.take())
	return s.book
}

// enter puts runs from the journal into b, or into a new book if b is nil.
func (s *scope) enter(b *book, runs []run) *book {
	if b == nil {
		b = books.Get().(*book)
	}
	for i := range runs {
		b.follow(&runs[i], s.state.Owner())
		b.count(&runs[i])
		b.tallyRun(&runs[i])
	}
	return b
}

// NoteRetry tells the scope of ctx that what follows repeats what came before.
func NoteRetry(ctx context.Context) {
	if state := instrument.TagOf(ctx).Scope; state != nil {
		s := state.Notes.(*scope)
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.ended && (s.book != nil || s.journal != nil) {
			b := s.openBookLocked()
			b.enter(goid.Get())
			b.retry(true)
		}
	}
}

// judge counts an ended scope and runs its rules. B may be nil.
func (s *scope) judge(b *book, runs []run) {
	if b == nil && len(runs) == 0 {
		return
	}
	name := s.state.Name()
	if b == nil && onePool(runs) { // most scopes need no book
		if d := runs[0].detector; !d.mayRepeat(runs) && !s.mayBeLate(d) {
			d.pool.CountScope(name, int64(len(runs)))
			return
		}
	}
	b = s.enter(b, runs)
	for i := range b.pools {
		b.pools[i].detector.pool.CountScope(name, b.pools[i].queries)
	}
	s.checkRepeats(b)
	s.checkScopeBudget(b)
	b.recycle()
}
