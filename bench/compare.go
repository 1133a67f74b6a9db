package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	// batch is long enough to carry its share of garbage collection.
	batch = 10 * time.Millisecond
	// part is how long one set of pools is measured. Where a pool happens to lie
	// in memory moves its time by up to a tenth, so a figure takes several.
	part = 400 * time.Millisecond
)

// trial is one set of works to compare, of which the first is bare.
type trial struct {
	works    []work
	cleanups []func()
}

func (t *trial) add(w work) { t.works = append(t.works, w) }

func (t *trial) cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// own has the subjects closed after the trial.
func (t *trial) own(subjects ...subject) { t.cleanup(func() { closeAll(subjects...) }) }

func (t *trial) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

// comparison is what each work adds to the first.
type comparison struct {
	bare          float64
	nanos, allocs []float64
}

// compare measures the trials that setUp makes, one after another.
func compare(budget time.Duration, setUp func(*trial) error) (c comparison, err error) {
	var all []samples
	for range max(1, budget/part) {
		var more []samples
		if more, c.allocs, err = runTrial(min(budget, part), setUp); err != nil {
			return c, err
		}
		for i := range all {
			more[i] = append(more[i], all[i]...)
		}
		all = more
	}
	c.bare = all[0].median()
	for i := range all {
		c.nanos = append(c.nanos, all[i].over(all[0]))
	}
	return c, nil
}

func runTrial(budget time.Duration, setUp func(*trial) error) (times []samples, added []float64, err error) {
	var t trial
	defer t.end()
	if err := setUp(&t); err != nil {
		return nil, nil, err
	}
	if times, err = interleave(budget, batch, t.works...); err != nil {
		return nil, nil, err
	}
	var bare float64
	for i, w := range t.works {
		n, err := allocs(w)
		if err != nil {
			return nil, nil, err
		}
		if i == 0 {
			bare = n
		}
		added = append(added, max(0, n-bare))
	}
	return times, added, nil
}

func (c comparison) cell(i int) string { return fmt.Sprintf("%+.0f (%.0f)", c.nanos[i], c.allocs[i]) }

func ratio(ours, theirs float64) string {
	return verdict(fmt.Sprintf("%.2f", ours/theirs), ours <= theirs/2)
}
