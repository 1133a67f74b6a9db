package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// maxWritten bounds the tables remembered in one scope.
const maxWritten = 256

// noteTables remembers what the scope writes on a primary. For a read of such a
// table on a replica it returns the table and where it was written, once.
func (b *book) noteTables(role instrument.Role, call *instrument.Call) (string, *callsite.Stack) {
	if role == instrument.Primary {
		for _, table := range call.Statement.Writes {
			if b.written == nil {
				b.written = map[string]*callsite.Stack{}
			}
			if len(b.written) < maxWritten {
				b.written[table] = call.Stack
			}
		}
		return "", nil
	}
	for _, table := range call.Statement.Reads {
		if written := b.written[table]; written != nil && !Allows(call.Tag, StaleRead) {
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
