package instrument

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/internal/table"
)

const (
	// maxTotals bounds the shapes, and the stacks, with totals under one name.
	maxTotals = 1000
	// maxTop is how many of the heaviest a snapshot lists.
	maxTop = 20
	// repeatWorth ranks what recurs above one-offs, however quick it is.
	repeatWorth = 10 * time.Millisecond
)

// ShapeTotal is what one shape has cost since it was last dropped, if ever.
type ShapeTotal struct {
	Shape   string        // as in [shape.Statement]
	Queries int64         // that have ended
	Time    time.Duration // in the driver
}

type shapeTotals struct{ table table.Table[shapeEntry] }

type shapeEntry struct {
	shape          string
	queries, nanos int64
}

func (t *shapeTotals) init(overflow *atomic.Int64) {
	t.table.Limit = maxTotals
	t.table.Weight = func(e *shapeEntry) int64 { return weight(e.queries, e.nanos) }
	t.table.Evicted = func(*shapeEntry) { overflow.Add(1) }
}

func weight(count, nanos int64) int64 { return nanos + count*int64(repeatWorth) }

func (t *shapeTotals) add(queries []endedQuery) {
	for _, q := range queries {
		s := q.statement
		e := t.table.Get(s.Hash)
		if e == nil {
			e = t.table.Add(s.Hash, &shapeEntry{shape: s.Shape})
		}
		e.queries++
		e.nanos += int64(q.took)
	}
}

// top returns the heaviest shapes. Those cut to the same text count as one.
func (t *shapeTotals) top() []ShapeTotal {
	var top []ShapeTotal
	var buf [maxTotals]*shapeEntry
	for _, e := range t.table.Append(buf[:0]) {
		if d := time.Duration(e.nanos); len(top) < maxTop || d > top[maxTop-1].Time {
			top = keepTop(top, ShapeTotal{e.shape, e.queries, d}, func(s ShapeTotal) time.Duration { return s.Time })
		}
	}
	merged := top[:0]
	for _, s := range top {
		if i := slices.IndexFunc(merged, func(m ShapeTotal) bool { return m.Shape == s.Shape }); i >= 0 {
			merged[i].Queries += s.Queries
			merged[i].Time += s.Time
		} else {
			merged = append(merged, s)
		}
	}
	return merged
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
