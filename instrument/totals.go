package instrument

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxTop is how many of the heaviest a snapshot lists.
	maxTop = 20
	// repeatWorth ranks what recurs above one-offs, however quick it is.
	repeatWorth = 10 * time.Millisecond
)

// totals counts by well-mixed hash. When it is full the lighter half is dropped,
// so heavy entries survive a flood of light ones. An application may run more
// shapes than that all day, so a new entry takes the place of an old one.
type totals[V any] struct {
	limit    int             // of entries; under 65,536
	overflow *atomic.Int64   // counts those dropped
	dropped  func(*total[V]) // may be nil

	entries []total[V]
	index   []uint16        // 1-based positions in entries, by open addressing; at most half full
	weights []time.Duration // the working memory of dropLighterHalf
}

type total[V any] struct {
	key   uint64
	count int64 // 0 until the caller has filled in a new entry
	time  time.Duration
	value V
}

func (e *total[V]) weight() time.Duration { return e.time + time.Duration(e.count)*repeatWorth }

func (t *totals[V]) init(limit int, overflow *atomic.Int64) {
	t.limit, t.overflow, t.index = limit, overflow, make([]uint16, 16)
}

// slot returns where the index has the key, or else where it would.
func (t *totals[V]) slot(key uint64) *uint16 {
	for i := key; ; i++ {
		if s := &t.index[i&uint64(len(t.index)-1)]; *s == 0 || t.entries[*s-1].key == key {
			return s
		}
	}
}

// entry returns the key's entry, made if need be. It is valid until the next call.
func (t *totals[V]) entry(key uint64) *total[V] {
	if s := *t.slot(key); s != 0 {
		return &t.entries[s-1]
	}
	if len(t.entries) == t.limit {
		t.dropLighterHalf()
	} else if 2*len(t.entries) == len(t.index) {
		t.index = make([]uint16, 2*len(t.index))
		t.reindex()
	}
	t.entries = append(t.entries, total[V]{key: key})
	*t.slot(key) = uint16(len(t.entries))
	return &t.entries[len(t.entries)-1]
}

func (t *totals[V]) reindex() {
	clear(t.index)
	for i := range t.entries {
		*t.slot(t.entries[i].key) = uint16(i + 1)
	}
}

func (t *totals[V]) dropLighterHalf() {
	weights := slices.Grow(t.weights[:0], len(t.entries))
	for i := range t.entries {
		weights = append(weights, t.entries[i].weight())
	}
	t.weights = weights
	limit, ties := splitInHalf(weights)
	kept := t.entries[:0]
	for i, w := range weights {
		if w == limit {
			ties--
		}
		if w > limit || w == limit && ties < 0 {
			kept = append(kept, t.entries[i])
		} else if t.dropped != nil {
			t.dropped(&t.entries[i])
		}
	}
	t.overflow.Add(int64(len(weights) - len(kept)))
	clear(t.entries[len(kept):])
	t.entries = kept
	t.reindex()
}

// splitInHalf describes the lighter half: the weights below limit, and so many
// that equal it. Bisecting takes a quarter of the time of a sort.
func splitInHalf(weights []time.Duration) (limit time.Duration, ties int) {
	half := len(weights) / 2
	limit, ties = slices.Min(weights), half
	for high := slices.Max(weights); limit < high && ties > 0; {
		mid, below := high-(high-limit)/2, 0
		for _, w := range weights {
			below += int(uint64(w-mid) >> 63)
		}
		if below <= half {
			limit, ties = mid, half-below
		} else {
			high = mid - 1
		}
	}
	return limit, ties
}

// keepTop inserts v into top, which holds the heaviest values in falling order.
func keepTop[T any](top []T, v T, weigh func(T) time.Duration) []T {
	w := weigh(v)
	if len(top) == maxTop {
		if w <= weigh(top[maxTop-1]) {
			return top
		}
		top = top[:maxTop-1]
	}
	i, _ := slices.BinarySearchFunc(top, w, func(e T, w time.Duration) int { return cmp.Compare(w, weigh(e)) })
	return slices.Insert(top, i, v)
}
