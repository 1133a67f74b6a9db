package instrument

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/table"
)

// SiteTotal is the connection time of the pins that ended at one line.
type SiteTotal struct {
	// Site is file:line; it is empty for lines unknown or past the limit.
	Site       string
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
	table   table.Table[stackEntry]
	dropped map[string]SiteTotal // under the table's lock
}

type stackEntry struct {
	stack            *callsite.Stack
	pins, held, idle atomic.Int64
}

func (e *stackEntry) total() SiteTotal {
	return SiteTotal{e.stack.Location, e.pins.Load(), time.Duration(e.held.Load()), time.Duration(e.idle.Load())}
}

func (t *stackTotals) init(overflow *atomic.Int64) {
	t.dropped = map[string]SiteTotal{}
	t.table.Limit = maxTotals
	t.table.Weight = func(e *stackEntry) int64 { return weight(e.pins.Load(), e.held.Load()) }
	t.table.Evicted = func(e *stackEntry) {
		overflow.Add(1)
		total := e.total()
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

func (t *stackTotals) add(p *Pin) {
	e := t.table.Get(p.Stack.ID)
	if e == nil {
		e = t.table.Add(p.Stack.ID, &stackEntry{stack: p.Stack})
	}
	e.pins.Add(1)
	e.held.Add(int64(p.Held))
	if p.Idle > 0 {
		e.idle.Add(int64(p.Idle))
	}
}

var scratchSites = sync.Pool{New: func() any { return map[string]SiteTotal{} }}

// top returns the lines that held connections longest.
func (t *stackTotals) top() (top []SiteTotal) {
	sites := scratchSites.Get().(map[string]SiteTotal)
	defer scratchSites.Put(sites)
	defer clear(sites)
	t.table.Frozen(func() {
		maps.Copy(sites, t.dropped)
		// A loop of plain loads lets the cache misses overlap.
		var buf [maxTotals]*stackEntry
		var totals [maxTotals]SiteTotal
		entries := t.table.Append(buf[:0])
		for i, e := range entries {
			totals[i] = e.total()
		}
		for _, total := range totals[:len(entries)] {
			addSite(sites, total)
		}
	})
	delete(sites, "")
	for _, s := range sites {
		top = keepTop(top, s, func(s SiteTotal) time.Duration { return s.Held })
	}
	return top
}

// Profile returns all connection time by pool name and call stack, that of
// open pins included. Nothing is sampled.
func Profile() map[string][]StackTotal {
	profile := map[string][]StackTotal{}
	for _, p := range Pools() {
		name := p.Name()
		all, seen := profile[name]
		if t := &p.group.Load().stacks; !seen {
			t.table.Frozen(func() {
				for _, s := range t.dropped {
					all = append(all, StackTotal{SiteTotal: s})
				}
				for _, e := range t.table.All() {
					all = append(all, StackTotal{e.total(), e.stack})
				}
			})
		}
		for _, pin := range p.Pins() {
			all = append(all, StackTotal{SiteTotal{pin.Stack.Location, 1, pin.Held, pin.Idle}, pin.Stack})
		}
		profile[name] = all
	}
	return profile
}
