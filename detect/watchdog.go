package detect

import (
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
)

// round is the time between two looks at a pool in use.
const round = 50 * time.Millisecond

// watchdog looks at a pool while it is in use, so that findings fire while the
// trouble lasts. It is a chain of timers with no goroutine between rounds, and
// it ends when the pool rests or closes. Each pool has its own, so that one
// opened inside a testing/synctest bubble is watched by that bubble's clock.
type watchdog struct {
	mu       sync.Mutex // a round can begin before the one that let the pool rest has ended
	returned instrument.Time
	stall    stall
}

// Wake starts the watchdog.
func (d *Detector) Wake() { time.AfterFunc(round, d.look) }

func (d *Detector) look() {
	w := &d.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.pool.Closed() {
		return
	}
	stats := d.pool.Stats() // those asked for in the last round
	survey := d.pool.Survey()
	d.pool.RefreshStats(nil)

	for i := range survey.Pins {
		pin := &survey.Pins[i]
		d.checkIdle(pin)
		if n, ok := pin.Notes.(*notes); ok {
			d.checkLeak(pin, n, survey.At)
			d.checkCall(pin, n, survey.At)
		}
	}
	d.checkStall(&w.stall, &survey, stats)

	quiet := len(survey.Pins) == 0 && survey.Returned == w.returned
	w.returned = survey.Returned
	c := d.config.Load()
	allSaid := survey.At.Sub(survey.Used) > 2*max(c.IdlePin, c.LeakedPin, c.Stall, time.Second)
	if quiet && d.pool.Rest() || allSaid && d.pool.Doze() {
		return
	}
	d.Wake()
}
