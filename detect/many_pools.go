package detect

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/internal/table"
)

const (
	// openerMemory is the pause after which an opener's count starts again.
	openerMemory = 10 * time.Minute
	// keptAfter is when a pool that is open but unused counts.
	keptAfter = time.Second
)

// origin is where a pool was opened, and to what.
type origin struct {
	stack   *callsite.Stack
	target  uint64 // 0 if unknown
	counted atomic.Bool
	failed  atomic.Bool // to dial
}

func hashTarget(target string) uint64 {
	if target == "" {
		return 0
	}
	return maphash.String(seed, target)
}

type opener struct{ pools, last atomic.Int64 }

var openers = table.Table[opener]{Limit: 1024, Weight: func(o *opener) int64 { return o.pools.Load() }}

// watchKept counts the pool if it stays open with no try at a connection. The
// timer cannot be stopped from outside a synctest bubble, so it holds nothing.
func (d *Detector) watchKept() {
	ref := weak.Make(d)
	time.AfterFunc(keptAfter, func() {
		d := ref.Value()
		if d != nil && !d.pool.Dialed() && !d.origin.failed.Load() && slices.Contains(instrument.Pools(), d.pool) {
			d.checkManyPools(context.Background())
		}
	})
}

// checkManyPools counts a pool once it connects or is kept: some libraries open one
// only to get at its driver, and some programs until the server is up. It counts
// by stack, since a helper that each part of a program calls once is not a line
// that keeps opening pools.
func (d *Detector) checkManyPools(ctx context.Context) {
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
		d.report(evidence{ctx: ctx, tag: instrument.TagOf(ctx), stack: o.stack}, Finding{
			Kind: ManyPools, Count: n,
			Message: fmt.Sprintf("%s has opened %d pools to one database, which share no connections", at(o.stack), n),
			Fix:     "Open one *sql.DB at start-up and share it.",
		})
	}
}
