package instrument

// The states of a pool's watchdog.
const (
	resting int32 = iota
	drowsy        // it will rest unless the pool is used
	awake
)

// Rest tries to put the pool to rest, so that its watchdog can stop until
// [Rules.Wake]. It returns false if the watchdog is still needed. It takes two
// calls, a round apart: by then the pin of a checkout that saw the pool awake shows.
func (p *Pool) Rest() bool {
	return !p.watch.CompareAndSwap(awake, drowsy) && !p.inUse() && p.watch.CompareAndSwap(drowsy, resting)
}

// Doze is Rest for a pool that is held but that nothing has used for long. It
// succeeds only on a fake clock, which a watchdog would keep running for ever
// and so hide a test's deadlock.
func (p *Pool) Doze() bool { return p.fake && p.watch.Swap(resting) != resting }

func (p *Pool) inUse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.mu.Lock()
		pinned := c.pinnedLocked()
		c.mu.Unlock()
		if pinned && p.returns.Load() != returnsHidden {
			return true
		}
	}
	return p.dialing > 0
}

func (p *Pool) wake() {
	if p.watch.Load() != awake {
		p.rouse()
	}
}

func (p *Pool) rouse() {
	// A timer set on another clock than the pool's would never come back.
	if inBubble() == p.fake && p.watch.Swap(awake) == resting {
		p.rules.Wake()
	}
}
