package instrument

import (
	"strings"
	"unicode/utf8"
)

// PinKind says what holds a connection.
type PinKind uint8

// The kinds of pin.
const (
	PinExec PinKind = iota // one Exec, Ping or Prepare
	PinRows                // a Query, until its rows are closed
	PinTx                  // a transaction
	PinConn                // a db.Conn
	pinKinds
)

// String returns the kind's label.
func (k PinKind) String() string { return [pinKinds]string{"exec", "rows", "tx", "conn"}[k] }

// Op is a call on the inner driver.
type Op uint8

// The calls.
const (
	OpConnect Op = iota
	OpReset
	OpPing
	OpPrepare
	OpExec
	OpQuery
	OpRows
	OpBegin
	OpCommit
	OpRollback
	OpClose
	ops
)

// String returns the call's label.
func (o Op) String() string {
	return [ops]string{"connect", "reset", "ping", "prepare", "exec", "query", "rows", "begin", "commit", "rollback", "close"}[o]
}

// Outcome is how a transaction ended.
type Outcome uint8

// The outcomes.
const (
	Committed  Outcome = iota
	RolledBack         // by the application
	Canceled           // rolled back by database/sql, its context being done
	Failed             // Commit returned an error
	outcomes
)

// String returns the outcome's label.
func (o Outcome) String() string {
	return [outcomes]string{"commit", "rollback", "canceled", "failed"}[o]
}

// Reason is why a connection was closed.
type Reason uint8

// The reasons.
const (
	ClosedUnknown   Reason = iota
	ClosedCanceled         // lost to a context that was done
	ClosedBad              // found broken
	ClosedIdleLimit        // no idle slot was free
	ClosedIdleTime         // idle for longer than ConnMaxIdleTime
	ClosedLifetime         // older than ConnMaxLifetime
	ClosedExpired          // one of the last two, which only Watch tells apart
	ClosedPool             // the pool was closed
	reasons
)

// String returns the reason's label.
func (r Reason) String() string {
	return [reasons]string{"unknown", "cancellation", "bad_connection", "idle_limit", "idle_time", "lifetime", "expired", "pool_closed"}[r]
}

// Limit names something that is capped.
type Limit uint8

// The limits.
const (
	LimitShapes      Limit = iota // shapes with totals
	LimitStacks                   // call stacks with totals
	LimitScopes                   // scope names, and their pairs with a kind of finding
	LimitScopeShapes              // shapes and pools counted in one scope
	LimitCodes                    // error codes
	LimitPools                    // pool names
	LimitDelivery                 // findings waiting for a log handler or a callback
	limits
)

// String returns the limit's label.
func (l Limit) String() string {
	return [limits]string{"shapes", "stacks", "scopes", "scope_shapes", "codes", "pools", "delivery"}[l]
}

// Role is a pool's declared place in a replicated database.
type Role string

// The roles. The zero Role is undeclared.
const (
	Primary Role = "primary"
	Replica Role = "replica"
)

// Other is the label under which values past a limit are counted.
const Other = "other"

// maxLabel bounds a pool's or scope's name, in bytes.
const maxLabel = 200

// label makes the user's text fit for a label: bounded and valid UTF-8.
func label(s string) string {
	if len(s) > maxLabel {
		s = s[:maxLabel-len("…")] + "…"
	}
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "?")
	}
	return s
}
