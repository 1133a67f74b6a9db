package instrument

import (
	"slices"
	"time"

	"github.com/poolwatch/poolwatch/internal/roster"
)

// Observer is told of events in every pool, for exporters that cannot work
// from snapshots. Any hook may be nil.
//
// Hooks run on the goroutine that made the driver call, while it holds the
// connection: they must be quick and must not use the pool. Calls for different
// connections overlap. The event is valid only during the call and is read-only.
type Observer struct {
	// Dialed fires after each attempt to connect.
	Dialed func(*Dial)
	// QueryEnded fires once per statement: when Exec returns, when Query
	// fails, or when its rows are closed. It does not fire for ErrSkip, nor
	// for an attempt that database/sql repeats after ErrBadConn.
	QueryEnded func(*Call)
	// TxBegan and TxEnded enclose each transaction that began.
	TxBegan, TxEnded func(*Tx)
	// PinEnded fires when a connection returns, unless returns are hidden or
	// it was held for less than ShortestPin.
	PinEnded    func(*Pin)
	ShortestPin time.Duration
}

// Each hook has its own list, so that an event nobody hears of costs nothing.
var onDial, onQuery, onTxBegin, onTxEnd, onPin roster.Roster[Observer]

// Observe adds o. Calls that have begun may still reach it after stop returns.
func Observe(o Observer) (stop func()) {
	var lists []*roster.Roster[Observer]
	add := func(list *roster.Roster[Observer], wanted bool) {
		if wanted {
			list.Add(&o)
			lists = append(lists, list)
		}
	}
	add(&onDial, o.Dialed != nil)
	add(&onQuery, o.QueryEnded != nil)
	add(&onPin, o.PinEnded != nil)
	add(&onTxEnd, o.TxEnded != nil)
	add(&onTxBegin, o.TxBegan != nil) // last, so that no end is missed
	return func() {
		for _, list := range slices.Backward(lists) {
			list.Remove(&o)
		}
	}
}

// Rules is what judges one pool. Its methods run as an [Observer]'s do.
type Rules interface {
	// Wake fires when a resting pool is used; see [Pool.Rest].
	Wake()
	// Dialed fires after each attempt to connect.
	Dialed(*Dial)
	// Closed fires when a connection is closed, possibly under a lock of database/sql.
	Closed(Reason)
	// CallEnded fires for each statement as [Observer.QueryEnded] does, and
	// for any other call whose failure reaches the caller.
	CallEnded(*Call)
	// Prepared fires when the application prepares a statement outside a
	// transaction. The result, if not nil, is called when it is closed.
	Prepared(*Call) (closed func())
	// Nested fires when the goroutine that holds first, a transaction or rows,
	// takes another connection from the pool.
	Nested(first, second *Pin)
	// Resumed fires when a pin that has notes, or that was idle for
	// [Settings.LongIdle], is used. The pin is as it was just before.
	Resumed(*Pin, Use)
	// Released fires when a pin that has notes ends.
	Released(*Pin)
	// Blinded fires once, if a wrapper proves to hide the return of connections.
	Blinded()
	// PoolClosed fires once, last.
	PoolClosed()
}

// Use describes the call that resumes a pin.
type Use struct {
	// Goroutine made the call.
	Goroutine int64
	// Canceled is set if database/sql made it, a context being done.
	Canceled bool
}
