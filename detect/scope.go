package detect

import (
	"cmp"
	"context"
	"fmt"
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
