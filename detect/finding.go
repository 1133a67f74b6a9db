// Package detect turns what the instrument package sees into findings, and
// delivers them. Each rule has a file. Findings never close, cancel or retry
// anything.
//
// Applications use it through the poolwatch package.
package detect

import (
	"slices"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// Kind names a rule.
type Kind string

// The kinds of finding. The poolwatch package describes them.
const (
	RepeatedQuery   Kind = "repeated_query"
	IdlePin         Kind = "idle_pin"
	LeakedPin       Kind = "leaked_pin"
	NestedCheckout  Kind = "nested_checkout"
	PoolStalled     Kind = "pool_stalled"
	CallInTx        Kind = "call_in_tx"
	ConnBusy        Kind = "conn_busy"
	Churn           Kind = "churn"
	ManyPools       Kind = "many_pools"
	StmtLeak        Kind = "stmt_leak"
	DeepOffset      Kind = "deep_offset"
	BigBatch        Kind = "big_batch"
	BigResult       Kind = "big_result"
	OverBudget      Kind = "over_budget"
	ReadOnlyPrimary Kind = "read_only_primary"
	PoolerPrepared  Kind = "pooler_prepared"
	StaleRead       Kind = "stale_read"
)

var kinds = []Kind{
	RepeatedQuery, IdlePin, LeakedPin, NestedCheckout, PoolStalled, CallInTx, ConnBusy, Churn, ManyPools, StmtLeak,
	DeepOffset, BigBatch, BigResult, OverBudget, ReadOnlyPrimary, PoolerPrepared, StaleRead,
}

// Kinds returns every kind.
func Kinds() []Kind { return slices.Clone(kinds) }

// bit is the kind's member of a set of kinds, or 0 if it is no kind.
func (k Kind) bit() uint32 {
	if i := slices.Index(kinds, k); i >= 0 {
		return 1 << i
	}
	return 0
}

// setOf returns the set of the given kinds, or of all if none is given.
func setOf(ks []Kind) (set uint32) {
	if len(ks) == 0 {
		ks = kinds
	}
	for _, k := range ks {
		set |= k.bit()
	}
	return set
}

// Allows reports whether the tag marks this kind as deliberate.
func Allows(tag instrument.Tag, k Kind) bool { return tag.Allowed != 0 && tag.Allowed&k.bit() != 0 }

// Frame is one line of a call stack.
type Frame = callsite.Frame

// Finding says what happened, where, and what to do. It holds no argument,
// literal, comment or error text. What does not apply, or is unknown, is zero.
type Finding struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"`
	Pool string    `json:"pool"`
	// Scope is the route or job in which it happened.
	Scope string `json:"scope,omitempty"`
	// Site is the application's line, as file:line.
	Site string `json:"site,omitempty"`
	// OtherSite is the second line involved: where the connection already held
	// was taken, or where the table was written.
	OtherSite string `json:"other_site,omitempty"`
	// Shape is the statement without its values.
	Shape string `json:"shape,omitempty"`
	// Count is of what the message counts: runs, rows, holders and so on.
	Count int64 `json:"count,omitempty"`
	// Duration is the time that the message names.
	Duration time.Duration `json:"duration_ns,omitempty"`
	// Message says what happened, and Fix what to do.
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Stack leads from the call into database/sql outwards, through Site. It is read-only.
	Stack []Frame `json:"stack,omitempty"`
	// Holders lists who holds a stalled pool, oldest first. It is read-only.
	Holders []Holder `json:"holders,omitempty"`
}

// Holder is one pin of a stalled pool.
type Holder struct {
	// Kind is tx, rows, conn or exec.
	Kind string `json:"kind"`
	// Age is how long it has been held, and Idle how long since it was last used.
	Age  time.Duration `json:"age_ns"`
	Idle time.Duration `json:"idle_ns"`
	// Site took the connection, in Scope. Shape is the last statement sent on it.
	Site  string `json:"site,omitempty"`
	Scope string `json:"scope,omitempty"`
	Shape string `json:"shape,omitempty"`
	// Doing is what the goroutine that used it last is doing now, if known.
	Doing string `json:"doing,omitempty"`
}
