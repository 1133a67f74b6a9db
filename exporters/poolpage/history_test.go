package poolpage_test

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolpage"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

func TestChartHasHistoryAtFirstSight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, h := fakePool(t), poolpage.Handler()
		db.SetMaxOpenConns(2)
		time.Sleep(1500 * time.Millisecond)
		a, b := undo(t)(db.Begin()), undo(t)(db.Begin())
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			_ = db.PingContext(ctx)
			cancel()
		}
		time.Sleep(1700 * time.Millisecond)
		must(t, a.Commit())
		must(t, b.Commit())
		time.Sleep(time.Second)

		want := []map[string]int{
			{"ago_ms": 4500, "in_use": 0, "held_idle": 0},
			{"ago_ms": 3500, "in_use": 0, "held_idle": 0, "waits": 0},
			{"ago_ms": 2500, "in_use": 2, "held_idle": 2, "waits": 3},
			{"ago_ms": 1500, "in_use": 2, "held_idle": 2, "waits": 0},
			{"ago_ms": 500, "in_use": 0, "held_idle": 0, "waits": 0},
		}
		p := poolOf(t, h, db.Name)
		if !slices.EqualFunc(p.History, want, maps.Equal) || p.State != "waits" {
			t.Errorf("%s: %v\nwant %v", p.State, p.History, want)
		}
		contains(t, get(t, h, "/"), `viewBox="0 -2 600 2"`, `d="M555 0V0H575V-2H595V0H600V0"`, `d="M565 0V0H575V-3H585V0H600V0"`,
			`class="seen" d="M555 0V-2H600V0"`,
			"3 callers had to wait in the last 10 s")

		time.Sleep(time.Hour)
		if p := poolOf(t, h, db.Name); len(p.History) != poolpage.MaxPoints || p.State != "ok" {
			t.Errorf("%s with %d points", p.State, len(p.History))
		}
		if n := poolpage.Sample(h); n > poolpage.MaxPoints+2 {
			t.Errorf("%d things are remembered", n)
		}
		must(t, db.Close())
		if n := poolpage.Sample(h); n > 0 {
			t.Errorf("%d things are remembered of a closed pool", n)
		}
	})
}

func TestChartOfAnIdleUnwatchedPoolIsZero(t *testing.T) {
	db := watchtest.Unwatched(t, fake{}, "")
	db.MustExec("SELECT 1")
	h := poolpage.Handler()
	poolpage.Sample(h)
	last := poolOf(t, h, db.Name).History[1]
	delete(last, "ago_ms")
	if want := map[string]int{"in_use": 0, "held_idle": 0, "waits": 0}; !maps.Equal(last, want) {
		t.Errorf("%v, want %v", last, want)
	}
}

func TestSamplingEndsWithTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each look at a pool allocates, which shows whether anything still looks.
		const seconds = 10_000
		allocations := func() float64 {
			return testing.AllocsPerRun(1, func() { time.Sleep(seconds * time.Second) })
		}
		fakePool(t)
		h := poolpage.Handler()
		if n := allocations(); n < seconds {
			t.Fatalf("only %v allocations while the handler lives", n)
		}
		runtime.KeepAlive(h)
		synctest.Wait() // a look that is under way holds the history
		runtime.GC()
		if n := allocations(); n > seconds/10 {
			t.Errorf("%v allocations after the handler has gone", n)
		}
	})
}

func TestChartOfAWatchedPoolWithHiddenHoldersHasOnlyItsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, name := blindPool(t)
		must(t, poolwatch.Watch(db))
		h := poolpage.Handler()
		time.Sleep(10500 * time.Millisecond)
		p := poolOf(t, h, name)
		if want := map[string]int{"ago_ms": 500, "in_use": 1, "waits": 0}; !maps.Equal(p.History[10], want) || p.State != "unknown" {
			t.Errorf("%s: %v, want %v", p.State, p.History[10], want)
		}
	})
}
