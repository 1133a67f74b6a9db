package instrument

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/internal/roster"
)

// maxPoolNames bounds the names in use at one time. Further pools are [Other].
const maxPoolNames = 500

var registry = struct {
	sync.Mutex
	groups map[string]*group
}{groups: map[string]*group{}}

var (
	pools      roster.Roster[Pool]
	scopeLimit atomic.Int64
)

// group is the pools of one name.
type group struct {
	name     atomic.Pointer[string]
	scopes   scopeTotals
	overflow [limits]atomic.Int64

	mu     sync.Mutex // may be taken under a connection's
	shapes shapeTotals
	stacks stackTotals

	// Under the registry's lock.
	members []*Pool
	// base is what former members counted here, less what present ones
	// counted under another name, so that the sum never falls.
	base Counters
}

// Pools returns the open pools. The slice is read-only.
func Pools() []*Pool { return pools.All() }

// ScopeLimit returns the longest request budget that an open pool enforces, or 0.
func ScopeLimit() time.Duration { return time.Duration(scopeLimit.Load()) }

func updateScopeLimitLocked() {
	var limit time.Duration
	for _, p := range Pools() {
		if s := p.Settings(); s.Enforce && s.Budget != nil {
			limit = max(limit, s.Budget.RequestBudget)
		}
	}
	scopeLimit.Store(int64(limit))
}

func register(p *Pool, name string) {
	registry.Lock()
	defer registry.Unlock()
	joinLocked(p, label(name))
	pools.Add(p)
	updateScopeLimitLocked()
}

func unregister(p *Pool) {
	registry.Lock()
	defer registry.Unlock()
	p.group.Load().base.add(p.total(), 1)
	leaveLocked(p)
	pools.Remove(p)
	updateScopeLimitLocked()
}

// Rename gives the pool another name. What it has counted stays with the old
// name if another pool has that too, and otherwise comes along.
func (p *Pool) Rename(name string) {
	name = label(name)
	registry.Lock()
	defer registry.Unlock()
	old := p.group.Load()
	if !slices.Contains(old.members, p) || p.Name() == name {
		return
	}
	shared := len(old.members) > 1
	if !shared && registry.groups[name] == nil && len(registry.groups) <= maxPoolNames {
		delete(registry.groups, p.Name())
		old.name.Store(&name)
		registry.groups[name] = old
		return
	}
	total := p.total()
	leaveLocked(p)
	next := joinLocked(p, name)
	if shared {
		old.base.add(total, 1)
		next.base.add(total, -1)
	} else {
		next.base.add(&old.base, 1)
	}
}

func joinLocked(p *Pool, name string) *group {
	full := registry.groups[name] == nil && len(registry.groups) >= maxPoolNames
	if full {
		name = Other
	}
	g := registry.groups[name]
	if g == nil {
		g = newGroup(name)
		registry.groups[name] = g
	}
	if full {
		g.overflow[LimitPools].Add(1)
	}
	g.members = append(g.members, p)
	p.group.Store(g)
	return g
}

func leaveLocked(p *Pool) {
	g := p.group.Load()
	g.members = slices.DeleteFunc(g.members, func(other *Pool) bool { return other == p })
	if len(g.members) == 0 {
		delete(registry.groups, p.Name())
	}
}

func newGroup(name string) *group {
	g := new(group)
	g.name.Store(&name)
	g.shapes.init(maxShapes, &g.overflow[LimitShapes])
	g.stacks.init(&g.overflow[LimitStacks])
	g.scopes.init(&g.overflow[LimitScopes])
	return g
}
