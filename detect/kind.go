package detect

import "slices"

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
