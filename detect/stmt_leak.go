package detect

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
)

const (
	// stmtPatience is how long a count must stay up: a burst of requests that
	// each close their statement is no leak.
	stmtPatience = time.Second
	// variedFactor raises the threshold for statements of many shapes, as a
	// line may prepare a large fixed set.
	variedFactor = 4
)

// openStatements counts the statements that each line holds open. It has
// entries only for open ones, so it is no larger than the application's leak.
type openStatements struct {
	mu     sync.Mutex
	counts map[stmtKey]*stmtCount
}

// A key without a shape stands for all of the line's statements.
type stmtKey struct {
	site    string
	shape   uint64
	listLen int
}

type stmtCount struct {
	open    int
	checks  int64  // timers set so far
	pending func() // ends the check that is running, if any
	kept    int    // statements from before it that are still open
	closes  int    // since it was set
	level   int    // the count at the last check that found it high
}

// Prepared counts a statement that the application prepared.
func (d *Detector) Prepared(call *instrument.Call) (closed func()) {
	if d.silent(StmtLeak, call.Tag) {
		return nil
	}
	limit := d.config.Load().Statements
	e := evidence{context.Background(), call.Tag, call.Stack, call.Statement}
	line := stmtKey{site: call.Stack.Location}
	same := stmtKey{line.site, call.Statement.Hash, call.Statement.ListLen}

	s := &d.stmts
	s.mu.Lock()
	defer s.mu.Unlock()
	sameCount, lineCount := s.openLocked(same), s.openLocked(line)
	sameChecks, lineChecks := sameCount.checks, lineCount.checks
	if sameCount.open >= limit {
		d.watchStatementsLocked(sameCount, limit, e)
	} else if lineCount.open/variedFactor >= limit {
		d.watchStatementsLocked(lineCount, variedFactor*limit, e)
	}
	return func() {
		s.settle(sameCount)
		s.settle(lineCount)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closeLocked(same, sameChecks)
		s.closeLocked(line, lineChecks)
	}
}

// settle ends c's check early if the pool is closing, which takes its statements along.
func (s *openStatements) settle(c *stmtCount) {
	s.mu.Lock()
	pending := c.pending
	s.mu.Unlock()
	if pending != nil && callsite.Capture().SQL.Has(callsite.ViaDBClose) {
		pending()
	}
}

func (s *openStatements) openLocked(key stmtKey) *stmtCount {
	c := s.counts[key]
	if c == nil {
		if s.counts == nil {
			s.counts = map[stmtKey]*stmtCount{}
		}
		c = new(stmtCount)
		s.counts[key] = c
	}
	c.open++
	return c
}

// closeLocked counts the close of a statement that was opened after so many checks.
func (s *openStatements) closeLocked(key stmtKey, checks int64) {
	c := s.counts[key]
	c.open--
	c.closes++
	if checks < c.checks {
		c.kept--
	}
	if c.open == 0 {
		delete(s.counts, key)
	}
}

// watchStatementsLocked checks on c in a moment, and again at each doubling.
func (d *Detector) watchStatementsLocked(c *stmtCount, limit int, e evidence) {
	if c.pending != nil || c.open < 2*c.level {
		return
	}
	c.checks++
	c.kept, c.closes = c.open, 0
	c.pending = sync.OnceFunc(func() {
		inUse, size := len(d.pool.Pins()), d.pool.Stats().MaxOpenConnections
		d.stmts.mu.Lock()
		open, leaks := c.open, c.leaks(limit, inUse, size > 0 && inUse >= size)
		d.stmts.mu.Unlock()
		if leaks && !d.pool.Closed() {
			d.report(e, Finding{
				Kind: StmtLeak, Count: int64(open),
				Message: fmt.Sprintf("%s holds %d prepared statements open", at(e.stack), open),
				Fix:     "Close each statement, prepare it once and share it, or query without Prepare.",
			})
		}
	})
	time.AfterFunc(stmtPatience, c.pending)
}

// leaks ends a check. Statements that nobody closes are a leak at once. A cache,
// or the statements of requests that queue for a full pool, look much the same,
// so anything else must also have doubled since the last check.
func (c *stmtCount) leaks(limit, inUse int, full bool) bool {
	c.pending = nil
	if c.kept < limit || c.open <= inUse { // those in use are closed when their pin ends
		return false
	}
	abandoned := c.closes == 0 && !full
	if c.level > 0 && c.kept < 2*c.level {
		return false
	}
	doubled := c.level > 0
	c.level = c.open
	return abandoned || doubled
}
