package detect

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// scope is a request or a job. It is its own context, which saves an allocation.
type scope struct {
	context.Context
	state   instrument.Scope
	tag     instrument.Tag
	start   instrument.Time
	cancel  context.CancelFunc // of an enforced budget, or nil
	request *request           // nil for a job

	mu      sync.Mutex
	journal *journal // only the scope's own goroutine sets it, and so reads it unlocked
	book    *book    // nil until the journal does not suffice
	ended   bool
}

// StartScope begins a scope. The func ends it; further calls do nothing.
func StartScope(ctx context.Context, name string) (context.Context, func()) {
	s := new(scope)
	s.begin(ctx, true)
	s.state.Begin(cmp.Or(name, "unnamed"), nil)
	return s, s.end
}

// NameScope names the innermost scope of ctx. An empty name changes nothing.
func NameScope(ctx context.Context, name string) {
	if s := instrument.TagOf(ctx).Scope; s != nil && name != "" {
		s.SetName(name)
	}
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

func (s *scope) begin(ctx context.Context, limited bool) {
	s.Context, s.tag, s.start = ctx, instrument.TagOf(ctx), instrument.Now()
	s.tag.Scope, s.state.Notes = &s.state, s
	if limit := instrument.ScopeLimit(); limit > 0 && limited && !Allows(s.tag, OverBudget) {
		s.Context, s.cancel = context.WithTimeout(ctx, limit)
	}
}

func (s *scope) Value(key any) any {
	if _, ok := key.(instrument.TagKey); ok {
		return &s.tag
	}
	return s.Context.Value(key)
}

// String keeps fmt from reading the fields, which other goroutines write.
func (s *scope) String() string { return fmt.Sprintf("%v.WithScope", s.Context) }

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

func (s *scope) end() {
	own := goid.Get() == s.state.Owner()
	s.mu.Lock()
	b, j, ended := s.book, s.journal, s.ended
	s.book, s.ended = nil, true
	if own {
		s.journal = nil
	}
	s.mu.Unlock()
	if ended {
		return
	}
	for _, pin := range s.state.Pins() {
		orphan(&pin)
	}
	s.judge(b, j.take())
	if own && j != nil { // otherwise that goroutine may still add to it
		j.reset()
		journals.Put(j)
	}
	if s.request != nil {
		s.request.writer = nil
	}
	if s.cancel != nil {
		s.cancel()
	}
}

// judge counts an ended scope and runs its rules. B may be nil.
func (s *scope) judge(b *book, runs []run) {
	if b == nil && len(runs) == 0 {
		return
	}
	name := s.state.Name()
	if b == nil && onePool(runs) {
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
