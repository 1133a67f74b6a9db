package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
)

func (d *Detector) checkReadOnly(call *instrument.Call) {
	if call.Code != "25006" || call.ReadOnly {
		return
	}
	fix := "If the primary was demoted, the pool must reconnect: list every host in the DSN with " +
		"target_session_attrs=read-write and add poolwatch.WithFailover. Otherwise look for a SET that was left on a pooled session."
	if d.pool.Settings().Role == instrument.Replica {
		fix = "This pool is declared a replica: send the write to the primary."
	}
	d.report(ofCall(call), Finding{
		Kind: ReadOnlyPrimary, Fix: fix,
		Message: fmt.Sprintf("the write at %s was refused because the server or session is read-only (SQLSTATE 25006)", at(call.Stack)),
	})
}
