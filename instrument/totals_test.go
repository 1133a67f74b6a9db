package instrument

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

// Whatever the order and however many weigh the same, nothing is lost unreported,
// and nothing is dropped while something lighter stays.
func TestTotalsDropTheLighterHalf(t *testing.T) {
	const limit = 1024 // fills the index to its half
	for _, spread := range []int64{1, 3, int64(time.Second)} {
		r := rand.New(rand.NewPCG(1, uint64(spread)))
		want := map[uint64]total[struct{}]{}
		var dropped int
		var heaviestDropped time.Duration
		all := totals[struct{}]{dropped: func(e *total[struct{}]) {
			if *e != want[e.key] {
				t.Fatalf("dropped %+v, want %+v", *e, want[e.key])
			}
			delete(want, e.key)
			dropped, heaviestDropped = dropped+1, max(heaviestDropped, e.weight())
		}}
		all.init(limit, new(atomic.Int64))
		evictions := 0
		for range 10 * limit {
			key := r.Uint64N(3*limit) * 17 // they crowd the index, and one is zero
			dropped, heaviestDropped = 0, 0
			e := all.entry(key)
			if dropped > 0 {
				evictions++
				for _, kept := range want {
					if dropped != limit/2 || kept.weight() < heaviestDropped {
						t.Fatalf("dropped %d of up to %v, and kept %+v", dropped, heaviestDropped, kept)
					}
				}
			}
			if old := want[key]; e.key != key || e.count != old.count || e.time != old.time {
				t.Fatalf("key %d has %+v, want %+v", key, *e, old)
			}
			e.count++
			e.time += time.Duration(r.Int64N(spread))
			want[key] = *e
		}
		if evictions == 0 || len(all.entries) != len(want) || all.overflow.Load() != int64(evictions*limit/2) {
			t.Errorf("%d entries and an overflow of %d after %d evictions, want %d entries", len(all.entries), all.overflow.Load(), evictions, len(want))
		}
	}
}
