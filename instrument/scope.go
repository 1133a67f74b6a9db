package instrument

import (
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"
)

// Scope is a unit of the application's work, such as a request. The zero Scope
// has no name. It may be used from many goroutines.
type Scope struct {
	// Notes belongs to the rules, which set it before the scope is used.
	Notes any

	// A router writes *route on the goroutine owner, so only that one reads it.
	route *string
	owner int64
	seen  string

	held atomic.Int32 // pins that the holders table does not list under owner

	given atomic.Pointer[string] // by SetName; it outranks name

	mu   sync.Mutex
	name string // only the owner writes it, and so reads it unlocked
}

// SetName names the scope.
func (s *Scope) SetName(name string) { s.given.Store(new(label(name))) }

// Begin ties the scope to the calling goroutine, before it is used. If route is
// not nil, the scope is named by *route, which that goroutine may yet write.
func (s *Scope) Begin(name string, route *string) {
	s.name, s.route, s.owner = label(name), route, goid.Get()
}

// Owner returns the goroutine that began the scope.
func (s *Scope) Owner() int64 { return s.owner }

// Name returns the name; it is empty for a nil scope or one not yet routed.
func (s *Scope) Name() string {
	if s == nil {
		return ""
	}
	if given := s.given.Load(); given != nil {
		return *given
	}
	if goroutine := goid.Get(); goroutine == s.owner {
		s.readRoute(goroutine)
		return s.name
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

func (s *Scope) readRoute(goroutine int64) {
	if s.route != nil && goroutine == s.owner && *s.route != s.seen {
		s.followRoute()
	}
}

func (s *Scope) followRoute() {
	s.seen = *s.route
	s.mu.Lock()
	defer s.mu.Unlock()
	s.name = label(s.seen)
}

// Pins returns the transactions, rows and Conns that the scope holds now.
func (s *Scope) Pins() []Pin {
	counted := s.held.Load() > 0
	if !counted && !listed(s.owner) {
		return nil
	}
	var pins []Pin
	for _, p := range Pools() {
		if counted || p.mayHold(s.owner) {
			pins = append(pins, p.pinsWhere(func(pin *Pin) bool { return pin.Tag.Scope == s && pin.Kind != PinExec })...)
		}
	}
	return pins
}
