package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/shape"
)

// checkPooler leaves alone the application's own PREPARE and EXECUTE, whose
// names it may simply have got wrong.
func (d *Detector) checkPooler(call *instrument.Call) {
	if call.Code != "26000" && call.Code != "42P05" || call.Statement != nil && call.Statement.Traits.Has(shape.NamesPrepared) {
		return
	}
	d.report(ofCall(call), Finding{
		Kind:    PoolerPrepared,
		Message: fmt.Sprintf("a prepared statement was missing or already there (SQLSTATE %s), the mark of a pooler in transaction mode", call.Code),
		Fix: "Add default_query_exec_mode=cache_describe to the DSN (never describe_exec) and avoid db.Prepare, " +
			"or let the pooler track prepared statements.",
	})
}
