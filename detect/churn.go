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
	lost    int // the same, for any other reason
	redials int
	peak    int // connections open at once
}

func (c *churn) ageLocked() {
	if now := instrument.Now(); now.Sub(c.since).Abs() > churnWindow {
		c.since, c.surplus, c.lost, c.redials, c.peak = now, 0, 0, 0, 0
	}
}

// Closed counts a closed connection.
func (d *Detector) Closed(reason instrument.Reason) {
	c := &d.churn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ageLocked()
	if reason == instrument.ClosedIdleLimit {
		c.surplus++
	} else {
		c.lost++
	}
}

func (d *Detector) checkChurn(dial *instrument.Dial) {
	tag := instrument.TagOf(dial.Ctx)
	if d.silent(Churn, tag) {
		return
	}
	c := &d.churn
	c.mu.Lock()
	c.ageLocked()
	c.peak = max(c.peak, dial.Open)
	if c.lost > 0 {
		c.lost-- // more idle slots would not have saved this dial
	} else if c.surplus > 0 {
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
		d.report(evidence{ctx: dial.Ctx, tag: tag, stack: dial.Stack}, Finding{
			Kind: Churn, Count: int64(redials),
			Message: fmt.Sprintf("%d connections were closed for want of an idle slot and dialled again within a minute; up to %d were open at once", redials, peak),
			Fix:     fmt.Sprintf("Call db.SetMaxIdleConns(%d).", peak),
		})
	}
}
