package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
)

// Nested notes a second checkout. It is a finding once the same goroutine uses
// the first pin again, which shows that it had not handed it on.
func (d *Detector) Nested(first, second *instrument.Pin) {
	if second.Stack.Migration || first.Site().Migration || d.silent(NestedCheckout, second.Tag) {
		return
	}
	if n := notesOf(first); n != nil {
		n.suspect(&n.nested, second.Stack, second.Goroutine, second.Tag)
	}
}

func (d *Detector) confirmNested(pin *instrument.Pin, n *notes, use instrument.Use) {
	s := n.take(&n.nested)
	if s.stack == nil || s.goroutine != use.Goroutine || !n.once(pin, NestedCheckout) {
		return
	}
	fix := "Run the query on the transaction, or after it has ended."
	if pin.TxStack == nil {
		fix = "Read and close the rows before the next query, or fetch both with one join."
	}
	d.report(s.evidence(pin), Finding{
		Kind: NestedCheckout, OtherSite: pin.Site().Location, Fix: fix,
		Message: fmt.Sprintf("%s takes a second connection while holding %s from %s; once the pool is full of these, it deadlocks",
			at(s.stack), noun(pin), at(pin.Site())),
	})
}
