package instrument

import (
	"slices"
	"time"
)

// maxShapes bounds those with totals under one name, as pg_stat_statements does by default.
const maxShapes = 5000

// ShapeTotal is what one shape has cost since it was last dropped, if ever.
type ShapeTotal struct {
	Shape   string        // as in [shape.Statement]
	Queries int64         // that have ended
	Time    time.Duration // in the driver
}

type shapeTotals struct{ totals[string] }

func (t *shapeTotals) add(ended []ending) {
	for i := range ended {
		q := &ended[i]
		if q.statement == nil {
			continue
		}
		e := t.entry(q.statement.Hash)
		if e.count == 0 {
			e.value = q.statement.Shape
		}
		e.count++
		e.time += q.took
	}
}

// top returns the heaviest shapes. Those cut to the same text count as one.
func (t *shapeTotals) top() []ShapeTotal {
	var top []ShapeTotal
	for i := range t.entries {
		if e := &t.entries[i]; len(top) < maxTop || e.time > top[maxTop-1].Time {
			top = keepTop(top, ShapeTotal{e.value, e.count, e.time}, func(s ShapeTotal) time.Duration { return s.Time })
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
