package instrument

import "testing"

type wakeCounter struct {
	Rules
	wakes int
}

func (w *wakeCounter) Wake()     { w.wakes++ }
func (*wakeCounter) PoolClosed() {}

// A checkout that finds the pool awake tells nobody, and its pin may show late.
func TestRestTakesTwoQuietRounds(t *testing.T) {
	var rules wakeCounter
	p := NewPool(t.Name(), Settings{}, func(*Pool) Rules { return &rules })
	defer p.Close()
	for i, step := range []struct {
		used, rests bool
		wakes       int
	}{{true, false, 1}, {true, false, 1}, {false, true, 1}, {true, false, 2}, {false, true, 2}} {
		if step.used {
			p.wake()
		}
		if rests := p.Rest(); rests != step.rests || rules.wakes != step.wakes {
			t.Fatalf("round %d: rests %v after %d wakes, want %+v", i, rests, rules.wakes, step)
		}
	}
}
