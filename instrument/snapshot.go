package instrument

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolwatch/poolwatch/budget"
	"github.com/poolwatch/poolwatch/shape"
)

// statsPatience is how long Snapshots waits, in all, for pools to give their Stats.
const statsPatience = 25 * time.Millisecond

// Snapshot is the state of the open pools of one name, added up. The caller owns it.
type Snapshot struct {
	// Name is the pools' label.
	Name string
	// Pools is how many share the name. Dialect and Role are the oldest's.
	Pools   int
	Dialect shape.Dialect
	Role    Role
	// Budgets holds those that the pools declared.
	Budgets []budget.Budget

	Counters

	// PinsKnown is false while a wrapper around poolwatch may hide the return
	// of connections. Then Held, Pins, IdleSeconds and Sites mean nothing.
	PinsKnown bool
	// Held lists the open pins, oldest first.
	Held []Pin
	// Idle and InUse count connections, if ConnsKnown.
	ConnsKnown  bool
	Idle, InUse int
	// WaitsKnown is false if Waits means nothing. Unless Watched, it is a lower bound.
	WaitsKnown bool
	// Watched is set if every pool was given to Watch. Otherwise Max and
	// WaitTime mean nothing.
	Watched bool
	// Max is the limit on open connections, or 0 if there is none.
	Max int
	// Statements counts prepared statements open on the driver.
	Statements int64

	// Shapes and Sites list the heaviest 20, heaviest first.
	Shapes []ShapeTotal
	Sites  []SiteTotal
	// Scopes lists every scope name, most queries first. Findings is in no order.
	Scopes   []ScopeTotal
	Findings []FindingTotal

	group *group
}

// Snapshots returns one snapshot for each pool name, in order of name. It
// answers promptly even if a pool is deadlocked or its Stats blocks.
func Snapshots() []Snapshot {
	snaps := Outlines()
	for i := range snaps {
		s := &snaps[i]
		s.AddHeaviest()
		s.Scopes, s.Findings = s.group.scopes.all()
	}
	return snaps
}

// Outlines is Snapshots without the costly lists: Shapes, Sites, Scopes and Findings.
func Outlines() []Snapshot {
	asked := refreshAllStats()

	registry.Lock()
	snaps := make([]Snapshot, 0, len(registry.groups))
	for _, g := range registry.groups {
		snaps = snaps[:len(snaps)+1]
		g.snapshotLocked(&snaps[len(snaps)-1], asked)
	}
	registry.Unlock()

	for i := range snaps {
		oldestFirst(snaps[i].Held)
	}
	slices.SortFunc(snaps, func(a, b Snapshot) int { return cmp.Compare(a.Name, b.Name) })
	return snaps
}

// AddHeaviest fills in the Shapes and Sites of an outline.
func (s *Snapshot) AddHeaviest() { s.Shapes, s.Sites = s.group.heaviest() }

// refreshAllStats returns the time from which statistics count as fresh.
func refreshAllStats() Time {
	asked, all := Now(), Pools()
	done := make(chan struct{}, len(all))
	pending := 0
	for _, p := range all {
		if p.RefreshStats(func() { done <- struct{}{} }) {
			pending++
		}
	}
	for timeout := time.After(statsPatience); pending > 0; pending-- {
		select {
		case <-done:
		case <-timeout:
			return asked
		}
	}
	return asked
}

func (g *group) snapshotLocked(s *Snapshot, asked Time) {
	first := g.members[0].Settings()
	*s = Snapshot{
		Name: *g.name.Load(), Pools: len(g.members), Dialect: first.Dialect, Role: first.Role,
		PinsKnown: true, ConnsKnown: true, WaitsKnown: true, Watched: true, group: g,
	}
	s.add(&g.base, 1)
	for l := range g.overflow {
		s.Overflow[l] += g.overflow[l].Load()
	}
	limited := true
	for _, p := range g.members {
		limit := p.addTo(s, asked)
		s.Max += limit
		limited = limited && limit > 0
	}
	if !limited {
		s.Max = 0
	}
}

// addTo adds the pool to s and returns its limit on open connections.
func (p *Pool) addTo(s *Snapshot, asked Time) int {
	if b := p.Settings().Budget; b != nil {
		s.Budgets = append(s.Budgets, *b)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, sees, inUse := Now(), p.seesReturns(), 0
	p.countLocked(&s.Counters, func(c *Conn) {
		s.Statements += c.stmts
		if sees && c.pinnedLocked() {
			s.Held = append(s.Held, c.viewLocked(now))
			inUse++
		}
	})
	pinsKnown, waitsKnown := p.knownLocked()
	s.PinsKnown, s.WaitsKnown, s.Watched = s.PinsKnown && pinsKnown, s.WaitsKnown && waitsKnown, s.Watched && p.stats.Known
	if p.stats.Known && p.stats.At >= asked {
		s.Idle += p.stats.Idle
		s.InUse += p.stats.InUse
	} else {
		s.Idle += len(p.conns) - inUse
		s.InUse += inUse + p.dialing
		s.ConnsKnown = s.ConnsKnown && pinsKnown
	}
	return p.stats.MaxOpenConnections
}

func (p *Pool) knownLocked() (pins, waits bool) {
	pins = p.seesReturns() || p.dialed == 0
	// A wrapper that hides returns may hide the resets that show waits, too.
	return pins, p.stats.Known || p.branches.Handoff != 0 && (pins || p.reuses.Load())
}

// total returns all that the pool has counted.
func (p *Pool) total() *Counters {
	p.mu.Lock()
	defer p.mu.Unlock()
	total := new(Counters)
	p.countLocked(total, func(*Conn) {})
	return total
}

// countLocked adds the pool's counters to sum, visiting each connection under its lock.
func (p *Pool) countLocked(sum *Counters, visit func(*Conn)) {
	before := sum.Waits
	sum.add(&p.counters, 1)
	for c := range p.conns {
		c.mu.Lock()
		c.flushLocked()
		sum.add(&c.counters, 1)
		visit(c)
		c.mu.Unlock()
	}
	// Our own count is a lower bound, but may be the newer one.
	sum.Waits = max(sum.Waits, before+p.stats.WaitCount)
	sum.WaitTime += p.stats.WaitDuration
}
