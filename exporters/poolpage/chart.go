package poolpage

import (
	"strconv"
	"time"
)

// chart is a series as SVG paths, in a box Width by Top. The units are tenths
// of a second and connections; waits have a box of their own, MostWaits high.
type chart struct {
	Span               time.Duration
	Width              int64
	Top, MostWaits     int32
	InUse, Idle, Waits string
	// Seen and WaitsSeen fill their boxes wherever the values are known.
	Seen, WaitsSeen string
}

const tick = 100 * time.Millisecond

// newChart returns nil if nothing is known. The chart widens a minute at a
// time, so that a young process is not a sliver at its edge.
func newChart(s series, limit int) *chart {
	c := &chart{Top: max(1, int32(limit))}
	known := false
	for _, p := range s.points {
		c.Top, c.MostWaits = max(c.Top, p.inUse), max(c.MostWaits, p.waits)
		known = known || p.inUse != unknown
	}
	if !known {
		return nil
	}
	c.Span = min(span, s.now.Sub(s.points[0].at).Truncate(time.Minute)+time.Minute)
	c.Width = int64(c.Span / tick)
	c.InUse = c.area(s, func(p point) int32 { return p.inUse })
	c.Idle = c.area(s, func(p point) int32 { return p.idle })
	c.Waits = c.area(s, func(p point) int32 { return p.waits })
	c.Seen = c.area(s, func(p point) int32 { return ifKnown(p.inUse, c.Top) })
	c.WaitsSeen = c.area(s, func(p point) int32 { return ifKnown(p.waits, c.MostWaits) })
	return c
}

func ifKnown(n, then int32) int32 {
	if n == unknown {
		return unknown
	}
	return then
}

// area draws each value from its point to the next. What is unknown leaves a gap.
func (c *chart) area(s series, value func(point) int32) string {
	var path []byte
	to := func(command string, n int64) { path = strconv.AppendInt(append(path, command...), n, 10) }
	level := int32(unknown)
	for _, p := range s.points {
		v := value(p)
		if v == level {
			continue
		}
		if x := c.Width - int64(s.now.Sub(p.at)/tick); level == unknown {
			to("M", x)
			path = append(path, " 0"...)
		} else {
			to("H", x)
		}
		to("V", -int64(max(v, 0)))
		level = v
	}
	if level != unknown {
		to("H", c.Width)
		to("V", 0)
	}
	return string(path)
}
