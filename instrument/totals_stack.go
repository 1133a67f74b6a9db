package instrument

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/table"
)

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
	table   table.Table[StackTotal]
	dropped map[string]SiteTotal
}

func (t *stackTotals) init(overflow *atomic.Int64) {
	t.dropped = map[string]SiteTotal{}
	t.table.Limit = maxTotals
	t.table.Weight = func(e *StackTotal) int64 { return weight(e.Pins, int64(e.Held)) }
	t.table.Evicted = func(e *StackTotal) {
		overflow.Add(1)
		total := e.SiteTotal
		if _, ok := t.dropped[total.Site]; !ok && len(t.dropped) >= maxTotals {
			total.Site = ""
		}
		addSite(t.dropped, total)
	}
}

func addSite(sites map[string]SiteTotal, s SiteTotal) {
	old := sites[s.Site]
	sites[s.Site] = SiteTotal{s.Site, old.Pins + s.Pins, old.Held + s.Held, old.Idle + s.Idle}
}

func (t *stackTotals) add(pins []endedPin) {
	for _, p := range pins {
		s := p.stack
		e := t.table.Get(s.ID)
		if e == nil {
			e = t.table.Add(s.ID, &StackTotal{SiteTotal{Site: s.Location}, s})
		}
		e.Pins++
		e.Held += p.held
		e.Idle += p.idle
	}
}

// appendTo appends a copy of every total.
func (t *stackTotals) appendTo(all []StackTotal) []StackTotal {
	for _, s := range t.dropped {
		all = append(all, StackTotal{SiteTotal: s})
	}
	var buf [maxTotals]*StackTotal // a loop of plain loads lets the cache misses overlap
	for _, e := range t.table.Append(buf[:0]) {
		all = append(all, *e)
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
