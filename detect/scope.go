package detect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/petermattis/goid"

	"github.com/poolwatch/poolwatch/instrument"
)

// scope is a request or a job. It is its own context, which saves an allocation.
type scope struct {
	context.Context
	state   instrument.Scope
	tag     instrument.Tag
	start   instrument.Time
	cancel  context.CancelFunc  // of an enforced budget, or nil
	request *http.Request       // nil for a job
	writer  http.ResponseWriter // only the goroutine that ends the scope uses these two
	route   route

	mu    sync.Mutex
	book  *book // nil until the first query
	ended bool
}

// StartScope begins a scope. The func ends it; further calls do nothing.
func StartScope(ctx context.Context, name string) (context.Context, func()) {
	s := newScope(ctx, true)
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
		if s.book != nil {
			s.book.enter(goid.Get())
			s.book.retry(true)
		}
	}
}

func newScope(ctx context.Context, limited bool) *scope {
	s := &scope{Context: ctx, tag: instrument.TagOf(ctx), start: instrument.Now()}
	s.tag.Scope, s.state.Notes = &s.state, s
	if limit := instrument.ScopeLimit(); limit > 0 && limited && !Allows(s.tag, OverBudget) {
		s.Context, s.cancel = context.WithTimeout(ctx, limit)
	}
	return s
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
	s.mu.Lock()
	if s.ended {
		s.mu.Unlock()
		return
	}
	if s.book == nil {
		s.book = books.Get().(*book)
	}
	table, written := s.book.record(d, call)
	s.mu.Unlock()
	if written != nil {
		d.reportStaleRead(call, table, written)
	}
}

func (s *scope) end() {
	s.mu.Lock()
	b, ended := s.book, s.ended
	s.book, s.ended = nil, true
	s.mu.Unlock()
	if ended {
		return
	}
	for _, pin := range s.state.Pins() {
		orphan(&pin)
	}
	if b != nil {
		name := s.state.Name()
		for i := range b.pools {
			b.pools[i].detector.pool.CountScope(name, b.pools[i].queries)
		}
		s.checkRepeats(b)
		s.checkScopeBudget(b)
		b.recycle()
	}
	s.writer = nil
	if s.cancel != nil {
		s.cancel()
	}
}
