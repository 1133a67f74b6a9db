package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
)

// maxHolders bounds the holders in one finding.
const maxHolders = 1000

// stall is the watchdog's memory of a pool's waits. They show only in Stats,
// which are of any age up to a round, as scrapes refresh them too.
type stall struct {
	gaveUp    int64 // waits known to have ended with no connection
	lastRound int64 // WaitCount before the last survey
	returned  instrument.Time
	waits     int64 // WaitCount some time before that return
	reported  bool
}

// checkStall needs stats that were read before s was taken.
func (d *Detector) checkStall(st *stall, s *instrument.Survey, stats instrument.Stats) {
	full := stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
	unserved := stats.WaitCount - s.Served
	if !full { // and so there is no queue
		st.gaveUp = max(st.gaveUp, unserved)
	}
	if s.Returned != st.returned {
		st.returned, st.waits, st.reported = s.Returned, st.lastRound, false
	}
	st.lastRound = stats.WaitCount
	// A wait shortly before the last return may have been served by it.
	waiting := stats.WaitCount > st.waits && unserved > st.gaveUp
	stuck := s.At.Sub(s.Moved)
	if st.reported || !full || !waiting || stats.At < s.Moved || stuck < d.config.Load().Stall {
		return
	}
	st.reported = d.reportStall(s, stats.MaxOpenConnections, stuck)
}

// reportStall returns false if it would rather wait for a goroutine dump.
func (d *Detector) reportStall(s *instrument.Survey, size int, stuck time.Duration) bool {
	e := evidence{ctx: context.Background()}
	if len(s.Pins) > 0 {
		culprit := d.culprit(s.Pins)
		if culprit == nil {
			return true
		}
		e = ofPin(culprit)
	} else if s.Dialing == 0 {
		return true // returns are hidden, so the pool may well be moving
	}
	pins := s.Pins[:min(len(s.Pins), maxHolders)]
	doing, soon := whatHoldersDo(pins, d.pool.DB())
	if soon {
		return false
	}
	f := Finding{Kind: PoolStalled, Count: int64(len(s.Pins)), Duration: stuck}
	for i := range pins {
		pin := &pins[i]
		h := Holder{
			Kind: pin.Kind.String(), Age: pin.Held, Idle: pin.IdleFor,
			Site: pin.Site().Location, Scope: nameOf(pin.Tag), Doing: doing[pin.Goroutine],
		}
		if pin.Statement != nil {
			h.Shape = pin.Statement.Shape
		}
		f.Holders = append(f.Holders, h)
	}
	f.Message, f.Fix = describeStall(f.Holders, size, s.Dialing, stuck)
	d.report(e, f)
	return true
}

func describeStall(holders []Holder, size, dialing int, stuck time.Duration) (message, fix string) {
	message = fmt.Sprintf("all %d connections are taken, callers have had to wait, and none has come back for %v", size, brief(stuck))
	if size == 1 {
		message = fmt.Sprintf("the only connection is taken, callers have had to wait, and it has not come back for %v", brief(stuck))
	}
	var nested, unknown int
	for _, h := range holders {
		if strings.HasPrefix(h.Doing, waitsForOwnPool) {
			nested++
		} else if h.Doing == "" {
			unknown++
		}
	}
	const unnest = "Run the inner query on the transaction, or close the rows or Conn before it; a larger pool only postpones the deadlock."
	fix = "Shorten what the holders do with their connections."
	switch {
	case nested >= size:
		message += "; it is a deadlock, as every holder is " + waitsForOwnPool
		fix = unnest
	case nested > 0:
		message += fmt.Sprintf("; %s %s, which is a deadlock once all are", countIs(nested, "holder"), waitsForOwnPool)
		fix += " " + unnest
	case unknown > 0:
		fix += " If they wait for this same pool it is a deadlock, which a larger pool only postpones."
	}
	if dialing > 0 {
		message += fmt.Sprintf("; %s still being dialled", countIs(dialing, "connection"))
		fix += " Dials that hang need a connect timeout."
	}
	return message, fix
}

// countIs gives "1 holder is" or "2 holders are".
func countIs(n int, noun string) string {
	if n == 1 {
		return "1 " + noun + " is"
	}
	return fmt.Sprintf("%d %ss are", n, noun)
}

// culprit returns the oldest pin of the line that holds most, or nil if all are deliberate.
func (d *Detector) culprit(pins []instrument.Pin) *instrument.Pin {
	var suspects []*instrument.Pin
	bySite := map[string]int{}
	for i := range pins {
		if pin := &pins[i]; !d.silent(PoolStalled, pin.Tag) {
			suspects = append(suspects, pin)
			bySite[pin.Site().Location]++
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	return slices.MaxFunc(suspects, func(a, b *instrument.Pin) int {
		return cmp.Compare(bySite[a.Site().Location], bySite[b.Site().Location])
	})
}
