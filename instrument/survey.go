package instrument

import (
	"cmp"
	"slices"
)

// Survey is the watchdog's view of a pool.
type Survey struct {
	// At is when it was taken.
	At Time
	// PinsKnown and WaitsKnown are as in a [Snapshot].
	PinsKnown, WaitsKnown bool
	// Pins is empty if returns cannot be seen.
	Pins []Pin
	// Dialing counts the connections being made.
	Dialing int
	// Moved is when a connection last left the pool, returned or began to be dialled.
	Moved Time
	// Used is the later of that and the last use of a pin.
	Used Time
	// Returned is when one last returned.
	Returned Time
	// Served counts the waits that are known to have ended with a connection.
	Served int64
}

// Survey looks at every connection, and samples those that are reading rows.
func (p *Pool) Survey() Survey {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Survey{At: Now(), Dialing: p.dialing, Returned: p.moved, Served: p.counters.Waits}
	s.PinsKnown, s.WaitsKnown = p.knownLocked()
	s.Used = p.moved
	for c := range p.conns {
		c.mu.Lock()
		// A real pool may be lent to a bubble, whose clock lies in the past.
		if c.pinnedLocked() && p.seesReturns() && (p.fake || c.since >= 0) {
			s.Used = max(s.Used, c.since)
			c.sampleLocked(s.At)
			s.Pins = append(s.Pins, c.viewLocked(s.At))
		}
		s.Returned = max(s.Returned, c.returned)
		s.Served += c.counters.Waits
		c.mu.Unlock()
	}
	s.Moved = s.Returned
	for i := range s.Pins {
		s.Moved = max(s.Moved, s.Pins[i].Start)
	}
	s.Used = max(s.Used, s.Moved)
	oldestFirst(s.Pins)
	return s
}

// Pins returns the pool's pins, oldest first; none if returns cannot be seen.
func (p *Pool) Pins() []Pin { return p.Survey().Pins }

func oldestFirst(pins []Pin) {
	slices.SortFunc(pins, func(a, b Pin) int { return cmp.Compare(a.Start, b.Start) })
}
