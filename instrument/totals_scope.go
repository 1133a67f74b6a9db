package instrument

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/poolwatch/poolwatch/internal/table"
)

// Scope names under one pool name are capped, first come first kept, so that no
// counter ever falls. Findings have their own cap: healthy routes must not use it up.
const (
	maxScopeNames    = 500
	maxFindingSeries = 1000
)

// ScopeTotal counts the ended scopes of one name that used a pool, and their queries.
type ScopeTotal struct {
	Scope           string // the name
	Scopes, Queries int64  // how many ended, and their statements on the pool
}

// FindingTotal counts the findings of one kind in scopes of one name, which is
// empty outside any scope.
type FindingTotal struct {
	Kind, Scope string // what is counted
	Count       int64  // with no rate limit
}

type scopeTotals struct {
	overflow *atomic.Int64
	byName   table.Table[scopeEntry] // never full

	mu       sync.Mutex
	entries  []*scopeEntry // only ever appended to
	findings map[[2]string]int64
}

type scopeEntry struct {
	name            string
	scopes, queries atomic.Int64
}

// CountScope counts a scope that has ended after so many queries on the pool.
func (p *Pool) CountScope(name string, queries int64) {
	e := p.group.Load().scopes.entry(name)
	e.scopes.Add(1)
	e.queries.Add(queries)
}

func (t *scopeTotals) init(overflow *atomic.Int64) {
	t.overflow, t.byName.Limit = overflow, 2*maxScopeNames
}

func (t *scopeTotals) entry(name string) *scopeEntry {
	if e := t.byName.Get(maphash.String(seed, name)); e != nil {
		return e
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.entries) >= maxScopeNames {
		name = Other
		t.overflow.Add(1)
	}
	key := maphash.String(seed, name)
	e := t.byName.Get(key)
	if e == nil {
		e = t.byName.Add(key, &scopeEntry{name: strings.Clone(name)})
		t.entries = append(t.entries, e)
	}
	return e
}

// CountFinding counts a finding.
func (p *Pool) CountFinding(kind, scope string) {
	t := &p.group.Load().scopes
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.findings == nil {
		t.findings = map[[2]string]int64{}
	}
	key := [2]string{kind, scope}
	if _, ok := t.findings[key]; !ok && scope != "" && len(t.findings) >= maxFindingSeries {
		key[1] = Other
		t.overflow.Add(1)
	}
	t.findings[key]++
}

func (t *scopeTotals) all() (scopes []ScopeTotal, findings []FindingTotal) {
	t.mu.Lock()
	entries := t.entries
	for key, n := range t.findings {
		findings = append(findings, FindingTotal{key[0], key[1], n})
	}
	t.mu.Unlock()
	scopes = slices.Grow(scopes, len(entries))
	for _, e := range entries {
		scopes = append(scopes, ScopeTotal{e.name, e.scopes.Load(), e.queries.Load()})
	}
	slices.SortFunc(scopes, func(a, b ScopeTotal) int { return cmp.Compare(b.Queries, a.Queries) })
	return scopes, findings
}
