package detect

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// maxWritten bounds the tables remembered in one scope.
const maxWritten = 256

// write is the last write of a table in a scope.
type write struct {
	stack   *callsite.Stack
	undone  *atomic.Bool    // is set if its transaction does not commit; nil outside one
	earlier *callsite.Stack // the write that stands in that case, or nil
}

// standing returns the last write that was not undone, or nil.
func (w write) standing() *callsite.Stack {
	if w.undone != nil && w.undone.Load() {
		return w.earlier
	}
	return w.stack
}

type undoneKey struct{}

// followOutcomes is put off until needed, as most programs declare no roles.
var followOutcomes = sync.OnceFunc(func() {
	instrument.Observe(instrument.Observer{TxEnded: func(tx *instrument.Tx) {
		if undone, ok := tx.Attached(undoneKey{}).(*atomic.Bool); ok {
			undone.Store(tx.Outcome != instrument.Committed)
		}
	}})
})

func undoneFlag(tx *instrument.Tx) *atomic.Bool {
	if tx == nil {
		return nil
	}
	undone, ok := tx.Attached(undoneKey{}).(*atomic.Bool)
	if !ok {
		followOutcomes()
		undone = new(atomic.Bool)
		tx.Attach(undoneKey{}, undone)
	}
	return undone
}

// noteTables remembers what the scope writes on a primary. For a read of such a
// table on a replica it returns the table and where it was written, once.
func (b *book) noteTables(role instrument.Role, call *instrument.Call) (string, *callsite.Stack) {
	if role == instrument.Primary {
		for _, table := range call.Statement.Writes {
			if b.written == nil {
				b.written = map[string]write{}
			}
			w, known := b.written[table]
			if !known && len(b.written) == maxWritten {
				continue
			}
			undone := undoneFlag(call.Tx)
			if undone != w.undone {
				w.earlier = w.standing()
			}
			b.written[table] = write{call.Stack, undone, w.earlier}
		}
		return "", nil
	}
	for _, table := range call.Statement.Reads {
		if written := b.written[table].standing(); written != nil && !Allows(call.Tag, StaleRead) {
			delete(b.written, table)
			return table, written
		}
	}
	return "", nil
}

func (d *Detector) reportStaleRead(call *instrument.Call, table string, written *callsite.Stack) {
	d.report(ofCall(call), Finding{
		Kind: StaleRead, OtherSite: written.Location,
		Message: fmt.Sprintf("%s reads %q on a replica after %s wrote it on the primary, and the replica may not have the write yet",
			at(call.Stack), table, at(written)),
		Fix: "Read from the primary after a write, or take the values from the write with RETURNING.",
	})
}
