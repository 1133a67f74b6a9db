package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
)

// checkSizes holds the rules deep_offset, big_batch and big_result.
func (d *Detector) checkSizes(call *instrument.Call, c *Config) {
	if call.Stack.Migration {
		return
	}
	if call.Offset > int64(c.Offset) {
		// The offset is a literal or an argument, so it stays out of the finding.
		d.report(ofCall(call), Finding{
			Kind:    DeepOffset,
			Message: fmt.Sprintf("the query at %s has an OFFSET over %d, and the server reads every row that it skips", at(call.Stack), c.Offset),
			Fix:     "Use keyset paging: WHERE key > $1 ORDER BY key LIMIT n.",
		})
	}
	if n := call.Statement.ListLen; n > c.Batch {
		d.report(ofCall(call), Finding{
			Kind: BigBatch, Count: int64(n),
			Message: fmt.Sprintf("the statement at %s has a list of %d items", at(call.Stack), n),
			Fix:     fmt.Sprintf("Send them in chunks of at most %d, or load rows with COPY. If an ORM's preloading made the list, load the parents in batches.", c.Batch),
		})
	}
	if call.Rows > int64(c.Rows) {
		d.report(ofCall(call), Finding{
			Kind: BigResult, Count: call.Rows,
			Message: fmt.Sprintf("the query at %s returned %d rows", at(call.Stack), call.Rows),
			Fix:     "Page through them by key, or stream them instead of collecting them; mark a streaming export with poolwatch.Allow.",
		})
	}
}
