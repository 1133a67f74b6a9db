package instrument

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxTotals bounds the shapes, and the stacks, with totals under one name.
	maxTotals = 1000
	// totalSlots keeps their index under half full.
	totalSlots = 2048
	// maxTop is how many of the heaviest a snapshot lists.
	maxTop = 20
	// repeatWorth ranks what recurs above one-offs, however quick it is.
	repeatWorth = 10 * time.Millisecond
)

// totals counts by well-mixed hash. When it is full the lighter half is dropped,
// so heavy entries survive a flood of light ones. An application may run more
// shapes than that all day, so a new entry takes the place of an old one and
// allocates nothing.
type totals[V any] struct {
	overflow *atomic.Int64   // counts the entries dropped
	dropped  func(*total[V]) // may be nil

	entries []total[V]
	index   [totalSlots]uint16 // 1-based positions in entries, by open addressing
}

type total[V any] struct {
	key   uint64
	count int64 // 0 until the caller has filled in a new entry
	time  time.Duration
	value V
}

func (e *total[V]) weight() time.Duration { return e.time + time.Duration(e.count)*repeatWorth }

// slot returns where the index has the key, or else where it would.
func (t *totals[V]) slot(key uint64) *uint16 {
	for i := key; ; i++ {
		if s := &t.index[i%totalSlots]; *s == 0 || t.entries[*s-1].key == key {
			return s
		}
	}
}

// entry returns the key's entry, made if need be. It is valid until the next call.
func (t *totals[V]) entry(key uint64) *total[V] {
	if s := *t.slot(key); s != 0 {
		return &t.entries[s-1]
	}
	if len(t.entries) == maxTotals {
		t.dropLighterHalf()
	}
	t.entries = append(t.entries, total[V]{key: key})
	*t.slot(key) = uint16(len(t.entries))
	return &t.entries[len(t.entries)-1]
}

func (t *totals[V]) dropLighterHalf() {
	var weights [maxTotals]time.Duration
	for i := range weights {
		weights[i] = t.entries[i].weight()
	}
	limit, ties := splitInHalf(weights[:])
	kept := t.entries[:0]
	clear(t.index[:])
	for i, w := range &weights {
		e := &t.entries[i]
		if w == limit {
			ties--
		}
		if w > limit || w == limit && ties < 0 {
			kept = append(kept, *e)
			*t.slot(e.key) = uint16(len(kept))
		} else if t.dropped != nil {
			t.dropped(e)
		}
	}
	t.overflow.Add(int64(maxTotals - len(kept)))
	clear(t.entries[len(kept):])
	t.entries = kept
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
