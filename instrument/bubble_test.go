package instrument_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// A watchdog that never stopped would keep a bubble's deadlock from showing, and
// would take hours over this sleep.
func TestWatchdogDozesInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := watchtest.OpenDB(t, new(fake))
		conn := must(p.Conn(background))
		defer conn.Close()
		time.Sleep(10 * 365 * 24 * time.Hour)
		tx := must(conn.BeginTx(background, nil))
		defer tx.Rollback()
		time.Sleep(2 * time.Second)
		equal(t, "findings while it is held", len(p.Findings(poolwatch.IdlePin)), 1)
	})
}

func TestRealPoolLentToABubble(t *testing.T) {
	p := watchtest.OpenDB(t, new(fake), poolwatch.WithIdleThreshold(200*time.Millisecond))
	synctest.Test(t, func(*testing.T) {
		tx := must(p.Begin())
		defer tx.Rollback()
	})
	tx := must(p.Begin())
	defer tx.Rollback()
	if f := p.Await(poolwatch.IdlePin); f.Duration > time.Hour {
		t.Errorf("idle for %v", f.Duration)
	}
}
