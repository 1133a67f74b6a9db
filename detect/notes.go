package detect

import (
	"sync"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

// notes is what the rules remember about a pin under suspicion. Most pins never get any.
type notes struct {
	mu       sync.Mutex
	reported uint32 // kinds: each fires once a pin, or once a transaction on a Conn
	txs      int64  // that transaction
	nested   suspicion
	call     suspicion
	calling  bool // that call has yet to return
	orphaned bool // its scope has ended
	orphanAt instrument.Time
	adopted  bool            // and it has been in use since
	idleAt   *callsite.Stack // set once idle_pin was logged
}

// suspicion is something a goroutine did while it seemed to hold a pin. It may
// have handed the pin on, which only the next use shows.
type suspicion struct {
	stack     *callsite.Stack // nil if there is none
	goroutine int64
	at        instrument.Time
	tag       instrument.Tag // under which it did that
}

// notesOf returns the pin's notes, made if need be, or nil if it has ended.
func notesOf(pin *instrument.Pin) *notes {
	n, _ := pin.Annotate(new(notes)).(*notes)
	return n
}

// once reports whether k has yet to fire for the pin, and notes that it now has.
func (n *notes) once(pin *instrument.Pin, k Kind) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.onceLocked(pin, k)
}

func (n *notes) onceLocked(pin *instrument.Pin, k Kind) bool {
	if pin.Txs > n.txs {
		n.txs, n.reported = pin.Txs, n.reported&LeakedPin.bit()
	}
	first := n.reported&k.bit() == 0
	n.reported |= k.bit()
	return first
}

// suspect sets *s, a field of n, unless it is set.
func (n *notes) suspect(s *suspicion, stack *callsite.Stack, goroutine int64, tag instrument.Tag) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.stack == nil {
		*s = suspicion{stack, goroutine, instrument.Now(), tag}
	}
}

// evidence points at the suspect line. A transaction from db.Begin has no
// context, so the scope and listener may be known only there.
func (s *suspicion) evidence(pin *instrument.Pin) evidence {
	tag := pin.Tag
	tag.Inherit(&s.tag)
	return evidence{ctx: pin.Ctx, tag: tag, stack: s.stack}
}

// take clears *s, a field of n, and returns what it was.
func (n *notes) take(s *suspicion) suspicion {
	n.mu.Lock()
	defer n.mu.Unlock()
	was := *s
	*s = suspicion{}
	return was
}

// noun names what holds the pin.
func noun(pin *instrument.Pin) string {
	switch {
	case pin.TxStack != nil:
		return "a transaction"
	case pin.Kind == instrument.PinRows:
		return "a result set"
	}
	return "a Conn"
}
