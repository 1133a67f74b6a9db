package table_test

import (
	"maps"
	"sync"
	"testing"

	"github.com/poolwatch/poolwatch/internal/table"
)

func newTable(limit int) *table.Table[int64] {
	return &table.Table[int64]{Limit: limit, Weight: func(v *int64) int64 { return *v }}
}

func mix(i int64) uint64 { return uint64(i) * 0x9E3779B97F4A7C15 }

func TestFirstValueStays(t *testing.T) {
	tab := newTable(100)
	if tab.Get(0) != nil || len(maps.Collect(tab.All())) != 0 {
		t.Fatal("a new table is not empty")
	}
	for i := range int64(100) { // every key wants the same slot, and one key is zero
		key := uint64(i) << 32
		if tab.Add(key, &i) != &i || tab.Add(key, new(int64)) != &i {
			t.Fatalf("Add did not keep the first value of key %d", i)
		}
	}
	for i := range int64(100) {
		if v := tab.Get(uint64(i) << 32); v == nil || *v != i {
			t.Fatalf("key %d holds %v", i, v)
		}
	}
	if tab.Get(100<<32) != nil {
		t.Error("found a key that was never added")
	}
}

func TestHeavyEntriesSurvive(t *testing.T) {
	for _, limit := range []int{2, 3, 8, 9, 100, 128} {
		tab := newTable(limit)
		heavy := limit / 2
		for i := range 1000 {
			weight := int64(0)
			if i < heavy {
				weight = 1
			}
			tab.Add(mix(int64(i)), &weight)
			if n := len(maps.Collect(tab.All())); n > limit || n < min(i+1, limit/2) {
				t.Fatalf("limit %d: %d held of %d", limit, n, i+1)
			}
		}
		for i := range int64(heavy) {
			if tab.Get(mix(i)) == nil {
				t.Errorf("limit %d: heavy entry %d is gone", limit, i)
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tab := newTable(64)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range int64(5000) {
				added, earlier := tab.Add(mix(i), &i), tab.Get(mix(i-1))
				if *added != i || earlier != nil && *earlier != i-1 {
					t.Errorf("a key near %d holds another's value", i)
					return
				}
				for key, v := range tab.All() {
					if key != mix(*v) {
						t.Errorf("All pairs %d with %d", key, *v)
					}
					break
				}
			}
		})
	}
	wg.Wait()
}

func TestWithoutWeightsTheFirstStay(t *testing.T) {
	const limit = 100
	tab := table.Table[int64]{Limit: limit}
	for i := range int64(3 * limit) {
		if tab.Add(mix(i), &i) != &i {
			t.Fatalf("Add did not return value %d", i)
		}
	}
	for i := range int64(3 * limit) {
		if held := tab.Get(mix(i)) != nil; held != (i < limit) {
			t.Errorf("value %d held: %v", i, held)
		}
	}
}
