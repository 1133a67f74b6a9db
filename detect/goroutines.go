package detect

import (
	"bytes"
	"database/sql"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// A dump of all goroutines stops the world for a time that grows with their
// number. So it has one try at a buffer, and a rest in proportion to its cost.
const (
	dumpRest          = 200 // times the last dump's duration
	dumpWorthWaiting  = time.Second
	maxDumpGoroutines = 100_000
	minDumpBytes      = 4 << 20
	maxDumpBytes      = 64 << 20
	bytesPerGoroutine = 4 << 10
)

const waitsForOwnPool = "waiting for this same pool"

var lastDump struct {
	sync.Mutex
	at   instrument.Time
	rest time.Duration
}

// whatHoldersDo describes the goroutines of the pins, by id, as far as a dump
// can be had. Soon is set if one can be had in a moment.
func whatHoldersDo(pins []instrument.Pin, db *sql.DB) (doing map[int64]string, soon bool) {
	if len(pins) == 0 {
		return nil, false
	}
	dump, whole, soon := dumpGoroutines()
	doing = map[int64]string{}
	for i := range pins {
		doing[pins[i].Goroutine] = ""
		if whole {
			doing[pins[i].Goroutine] = "exited"
		}
	}
	for trace := range bytes.SplitSeq(dump, []byte("\n\n")) {
		rest, _ := bytes.CutPrefix(trace, []byte("goroutine "))
		number, _, _ := bytes.Cut(rest, []byte(" "))
		id, _ := strconv.ParseInt(string(number), 10, 64)
		if _, ok := doing[id]; ok {
			doing[id] = describeTrace(string(trace), fmt.Sprintf("%p", db))
		}
	}
	return doing, soon
}

func dumpGoroutines() (dump []byte, whole, soon bool) {
	lastDump.Lock()
	defer lastDump.Unlock()
	if since := instrument.Now().Sub(lastDump.at); since >= 0 && since < lastDump.rest {
		return nil, false, lastDump.rest-since <= dumpWorthWaiting
	}
	n := runtime.NumGoroutine()
	if n > maxDumpGoroutines {
		return nil, false, false
	}
	buf := make([]byte, min(max(n*bytesPerGoroutine, minDumpBytes), maxDumpBytes))
	start := instrument.Now()
	dump = buf[:runtime.Stack(buf, true)]
	lastDump.at = instrument.Now()
	lastDump.rest = dumpRest * lastDump.at.Sub(start)
	return dump, len(dump) < len(buf), false
}

// describeTrace keeps only function names and lines. Db is the pool's address,
// which a trace shows as the receiver of (*DB).conn.
func describeTrace(trace, db string) string {
	lines := strings.Split(trace, "\n")
	var frames []Frame
	waiting := ""
	for i := 1; i+1 < len(lines) && !strings.HasPrefix(lines[i], "created by "); i++ {
		open := strings.LastIndexByte(lines[i], '(')
		location, ok := strings.CutPrefix(lines[i+1], "\t")
		if open < 0 || !ok {
			continue
		}
		location, _, _ = strings.Cut(location, " +0x")
		colon := max(strings.LastIndexByte(location, ':'), 0)
		f := Frame{Function: lines[i][:open], File: location[:colon]}
		f.Line, _ = strconv.Atoi(strings.TrimPrefix(location[colon:], ":"))
		innermost := len(frames) == 0 || strings.HasPrefix(frames[len(frames)-1].Function, "runtime.")
		if innermost && f.Function == "database/sql.(*DB).conn" {
			waiting = "waiting for a connection"
			if strings.HasPrefix(lines[i][open+1:], db) {
				waiting = waitsForOwnPool
			}
		}
		frames = append(frames, f)
	}
	site := callsite.SiteIndex(frames)
	switch {
	case len(frames) == 0:
		return ""
	case site < 0:
		return "back in " + frames[len(frames)-1].Function
	case waiting != "":
		return waiting + " at " + frames[site].Short()
	case site > 0:
		return "in " + frames[site-1].Function + " at " + frames[site].Short()
	}
	_, state, _ := strings.Cut(lines[0], "[")
	state = state[:max(strings.IndexAny(state, ",]{"), 0)]
	state, _, _ = strings.Cut(state, " labels")
	return "in " + frames[0].Function + " (" + strings.TrimSpace(state) + ") at " + frames[0].Short()
}
