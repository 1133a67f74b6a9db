package detect

import (
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/table"
)

// openerMemory is the pause after which an opener's count starts again.
const openerMemory = 10 * time.Minute

// origin is where a pool was opened, and to what.
type origin struct {
	stack   *callsite.Stack
	target  uint64 // 0 if unknown
	counted atomic.Bool
}

func hashTarget(target string) uint64 {
	if target == "" {
		return 0
	}
	return maphash.String(seed, target)
}

type opener struct{ pools, last atomic.Int64 }

var openers = table.Table[opener]{Limit: 1024, Weight: func(o *opener) int64 { return o.pools.Load() }}

// checkManyPools counts a pool at its first connection: some libraries open one
// only to get at its driver, and some programs until the server is up. It counts
// by stack, since a helper that each part of a program calls once is not a line
// that keeps opening pools.
func (d *Detector) checkManyPools(dial *instrument.Dial) {
	o := &d.origin
	// A pool opened while database/sql dials stands in for a wrapper's own.
	if o.target == 0 || o.stack.SQL.ConnLine != 0 || o.stack.Location == "" || o.counted.Swap(true) {
		return
	}
	type key struct {
		stack, target uint64
		name          string
	}
	e := openers.Add(maphash.Comparable(seed, key{o.stack.ID, o.target, d.pool.Name()}), new(opener))
	if now := int64(instrument.Now()); time.Duration(now-e.last.Swap(now)).Abs() > openerMemory {
		e.pools.Store(0)
	}
	if n := e.pools.Add(1); n >= int64(d.config.Load().Pools) {
		d.report(evidence{ctx: dial.Ctx, tag: instrument.TagOf(dial.Ctx), stack: o.stack}, Finding{
			Kind: ManyPools, Count: n,
			Message: fmt.Sprintf("%s has opened %d pools to one database, each with connections of its own", at(o.stack), n),
			Fix:     "Open one *sql.DB at start-up and share it.",
		})
	}
}
