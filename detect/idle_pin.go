package detect

import (
	"fmt"
	"log/slog"

	"github.com/poolwatch/poolwatch/instrument"
)

// checkIdle runs on the watchdog, and again at the next use, so that a stretch
// which ends between two rounds is not missed.
func (d *Detector) checkIdle(pin *instrument.Pin) {
	if !pin.Blocks() || pin.IdleFor < d.config.Load().IdlePin || pin.Site().Migration || d.silent(IdlePin, pin.Tag) {
		return
	}
	n := notesOf(pin)
	if n == nil {
		return
	}
	fix := "Do slow work before Begin or after Commit, and defer Rollback right after Begin."
	if pin.TxStack == nil {
		fix = "Read the rows into memory and close them before slow work, and defer Close right after Query."
	}
	// Released must wait to know whether there is a warning to follow up.
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.onceLocked(pin, IdlePin) {
		return
	}
	if d.report(ofPin(pin), Finding{
		Kind: IdlePin, Duration: pin.IdleFor, Fix: fix,
		Message: fmt.Sprintf("%s opened at %s has held its connection unused for %v", noun(pin), at(pin.Site()), brief(pin.IdleFor)),
	}) {
		n.idleAt = pin.Site()
	}
}

// Released follows up a logged idle_pin with its total.
func (d *Detector) Released(pin *instrument.Pin) {
	n := pin.Notes.(*notes)
	n.mu.Lock()
	site := n.idleAt
	n.mu.Unlock()
	if site != nil {
		d.inform(slog.LevelInfo, fmt.Sprintf("the connection taken at %s is back after %v, %v of it idle", at(site), brief(pin.Held), brief(pin.Idle)),
			slog.String("kind", string(IdlePin)), slog.String("site", site.Location),
			slog.Duration("held", pin.Held), slog.Duration("idle", pin.Idle))
	}
}
