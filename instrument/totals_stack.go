package instrument

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
)

// maxStacks bounds those with totals under one name, and the lines of those dropped.
const maxStacks = 1000

// SiteTotal is the connection time of the pins that ended at one line.
type SiteTotal struct {
	// Site is file:line; it is empty for lines unknown or past the limit.
	Site string
	// Pins counts them. Held is their time, and Idle the unused part of it.
	Pins       int64
	Held, Idle time.Duration
}

// StackTotal is the same for one call stack.
type StackTotal struct {
	SiteTotal
	// Stack is nil where stacks were dropped and only their line is known.
	Stack *callsite.Stack
}

type stackTotals struct {
	totals[stackValue]
	sites map[string]SiteTotal // of the stacks that were dropped
}

type stackValue struct {
	stack *callsite.Stack
	site  string // a copy, which spares a scrape a cache miss for each stack
	idle  time.Duration
}

func siteTotal(e *total[stackValue]) SiteTotal {
	return SiteTotal{e.value.site, e.count, e.time, e.value.idle}
}

func (t *stackTotals) init(overflow *atomic.Int64) {
	t.totals.init(maxStacks, overflow)
	t.sites = map[string]SiteTotal{}
	t.dropped = func(e *total[stackValue]) {
		s := siteTotal(e)
		if _, ok := t.sites[s.Site]; !ok && len(t.sites) >= maxStacks {
			s.Site = ""
		}
		addSite(t.sites, s)
	}
}

func addSite(sites map[string]SiteTotal, s SiteTotal) {
	old := sites[s.Site]
	sites[s.Site] = SiteTotal{s.Site, old.Pins + s.Pins, old.Held + s.Held, old.Idle + s.Idle}
}

func (t *stackTotals) add(ended []ending) {
	for i := range ended {
		p := &ended[i]
		if p.stack == nil {
			continue
		}
		e := t.entry(p.stack.ID)
		if e.count == 0 {
			e.value.stack, e.value.site = p.stack, p.stack.Location
		}
		e.count++
		e.time += p.held
		e.value.idle += p.idle
	}
}

// appendTo appends a copy of every total.
func (t *stackTotals) appendTo(all []StackTotal) []StackTotal {
	for _, s := range t.sites {
		all = append(all, StackTotal{SiteTotal: s})
	}
	for i := range t.entries {
		e := &t.entries[i]
		all = append(all, StackTotal{siteTotal(e), e.value.stack})
	}
	return all
}

// siteScratch is the working memory of heaviest.
type siteScratch struct {
	stacks []StackTotal
	sites  map[string]SiteTotal
}

var scratch = sync.Pool{New: func() any { return &siteScratch{sites: map[string]SiteTotal{}} }}

// heaviest returns the shapes that took longest, and the lines that held connections longest.
func (g *group) heaviest() (shapes []ShapeTotal, top []SiteTotal) {
	s := scratch.Get().(*siteScratch)
	defer scratch.Put(s)
	g.mu.Lock()
	shapes, s.stacks = g.shapes.top(), g.stacks.appendTo(s.stacks[:0])
	g.mu.Unlock()

	sites := s.sites
	clear(sites)
	for i := range s.stacks {
		addSite(sites, s.stacks[i].SiteTotal)
	}
	delete(sites, "")
	for _, s := range sites {
		top = keepTop(top, s, func(s SiteTotal) time.Duration { return s.Held })
	}
	return shapes, top
}

// Profile returns all connection time by pool name and call stack, that of
// open pins included. Nothing is sampled.
func Profile() map[string][]StackTotal {
	profile := map[string][]StackTotal{}
	for _, s := range Outlines() {
		s.group.mu.Lock()
		all := s.group.stacks.appendTo(nil)
		s.group.mu.Unlock()
		for _, pin := range s.Held {
			all = append(all, StackTotal{SiteTotal{pin.Stack.Location, 1, pin.Held, pin.Idle}, pin.Stack})
		}
		profile[s.Name] = all
	}
	return profile
}
