package detect

import (
	"fmt"

	"github.com/poolwatch/poolwatch/instrument"
)

// orphan marks what a scope still holds at its end. A transaction or rows whose
// context is done are on their way back already, but no context releases a Conn.
// One with a session lock is held on purpose.
func orphan(pin *instrument.Pin) {
	if pin.Kind != instrument.PinConn && pin.Ctx.Err() != nil || pin.HoldsSession && !pin.Blocks() {
		return
	}
	if n := notesOf(pin); n != nil {
		n.mu.Lock()
		n.orphaned, n.orphanAt, n.adopted = true, instrument.Now(), pin.Busy && !pin.Reading
		n.mu.Unlock()
	}
}

// confirmLeak tells background work, which uses the pin, from a leak, which
// only the end of its context releases.
func (d *Detector) confirmLeak(pin *instrument.Pin, n *notes, use instrument.Use) {
	n.mu.Lock()
	leaked := n.orphaned && !n.adopted && use.Canceled
	n.adopted = n.orphaned
	n.mu.Unlock()
	if leaked {
		d.reportLeak(pin, n, "only the end of its context released it")
	}
}

func (d *Detector) checkLeak(pin *instrument.Pin, n *notes, now instrument.Time) {
	n.mu.Lock()
	orphaned, unused := n.orphaned, min(pin.IdleFor, now.Sub(n.orphanAt))
	n.mu.Unlock()
	if orphaned && unused >= d.config.Load().LeakedPin && (pin.Blocks() || !pin.HoldsSession) {
		d.reportLeak(pin, n, fmt.Sprintf("it has been unused for %v since", brief(unused)))
	}
}

func (d *Detector) reportLeak(pin *instrument.Pin, n *notes, proof string) {
	if !n.once(pin, LeakedPin) {
		return
	}
	fix := "Release it on every path: defer Close right after it is opened."
	if pin.TxStack != nil {
		fix = "End it on every path: defer Rollback right after Begin."
	}
	d.report(ofPin(pin), Finding{
		Kind: LeakedPin, Duration: pin.Held, Fix: fix,
		Message: fmt.Sprintf("%s opened at %s was still open when its scope ended, and %s", noun(pin), at(pin.Site()), proof),
	})
}
