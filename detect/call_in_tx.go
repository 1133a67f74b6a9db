package detect

import (
	"fmt"
	"net/http"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// callPatience is how long a call must last, with the transaction unused, for
// the watchdog to believe that the goroutine has not handed it on.
const callPatience = 10 * round

// Transport notes the calls that next makes for a goroutine that holds a transaction.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) inner() http.RoundTripper {
	if t.next == nil {
		return http.DefaultTransport
	}
	return t.next
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, pin := range instrument.Holding() {
		tag := instrument.TagOf(r.Context())
		if pin.TxStack == nil || Allows(tag, CallInTx) {
			continue
		}
		if n := notesOf(&pin); n != nil {
			n.suspect(&n.call, callsite.Capture(), pin.Goroutine, tag)
			n.setCalling(true)
			defer n.setCalling(false)
		}
	}
	return t.inner().RoundTrip(r)
}

func (n *notes) setCalling(calling bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.calling = calling
}

// CloseIdleConnections keeps the method of that name of http.Client working.
func (t transport) CloseIdleConnections() {
	if c, ok := t.inner().(interface{ CloseIdleConnections() }); ok {
		c.CloseIdleConnections()
	}
}

func (d *Detector) confirmCall(pin *instrument.Pin, n *notes, use instrument.Use) {
	if s := n.take(&n.call); s.stack != nil && (s.goroutine == use.Goroutine || use.Canceled) {
		d.reportCall(pin, n, s)
	}
}

func (d *Detector) checkCall(pin *instrument.Pin, n *notes, now instrument.Time) {
	n.mu.Lock()
	s, calling := n.call, n.calling
	n.mu.Unlock()
	if calling && s.stack != nil && s.goroutine == pin.Goroutine && now.Sub(s.at) >= callPatience {
		d.reportCall(pin, n, s)
	}
}

func (d *Detector) reportCall(pin *instrument.Pin, n *notes, s suspicion) {
	if !n.once(pin, CallInTx) {
		return
	}
	d.report(s.evidence(pin), Finding{
		Kind: CallInTx, OtherSite: pin.Site().Location,
		Message: fmt.Sprintf("%s makes an HTTP call inside the transaction begun at %s, which keeps its connection and locks meanwhile",
			at(s.stack), at(pin.Site())),
		Fix: "Make the call before Begin or after Commit; if the two must agree, write to an outbox table and send from there.",
	})
}
