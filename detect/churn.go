package detect

import (
	"fmt"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
)

const churnWindow = time.Minute

// churn counts, within a window, the dials that replace connections closed for
// want of an idle slot.
type churn struct {
	mu      sync.Mutex
	since   instrument.Time
	surplus int // closed, and not yet dialled again
	redials int
	peak    int // connections open at once
}

func (c *churn) ageLocked() {
	if now := instrument.Now(); now.Sub(c.since).Abs() > churnWindow {
		c.since, c.surplus, c.redials, c.peak = now, 0, 0, 0
	}
}

// Closed counts a connection that found no idle slot.
func (d *Detector) Closed(reason instrument.Reason) {
	if c := &d.churn; reason == instrument.ClosedIdleLimit {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ageLocked()
		c.surplus++
	}
}

func (d *Detector) checkChurn(dial *instrument.Dial) {
	c := &d.churn
	c.mu.Lock()
	c.ageLocked()
	c.peak = max(c.peak, dial.Open)
	if c.surplus > 0 {
		c.surplus--
		c.redials++
	}
	redials, peak := c.redials, c.peak
	// A pool that keeps nothing idle was told so, as on top of a pgxpool.
	fire := redials >= d.config.Load().Redials && d.pool.Reuses()
	if fire {
		c.redials = 0
	}
	c.mu.Unlock()
	if fire {
		d.report(evidence{ctx: dial.Ctx, stack: dial.Stack}, Finding{
			Kind: Churn, Count: int64(redials),
			Message: fmt.Sprintf("%d connections were closed for want of an idle slot and dialled again within a minute; up to %d were open at once", redials, peak),
			Fix:     fmt.Sprintf("Call db.SetMaxIdleConns(%d).", peak),
		})
	}
}
