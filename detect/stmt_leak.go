package detect

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/poolwatch/poolwatch/instrument"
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
	open     int
	shapes   int   // of a whole line: how many its open statements have
	checks   int64 // timers set so far
	checking bool  // one is running
	kept     int   // statements from before it that are still open
	closes   int   // since it was set
	level    int   // the count at the last check that found it high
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
	if sameCount.open == 1 {
		lineCount.shapes++
	}
	sameChecks, lineChecks := sameCount.checks, lineCount.checks
	if sameCount.open >= limit {
		d.watchStatementsLocked(sameCount, limit, e)
	} else if lineCount.open/variedFactor >= limit {
		d.watchStatementsLocked(lineCount, variedFactor*limit, e)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closeLocked(same, sameChecks)
		s.closeLocked(line, lineChecks)
		if sameCount.open == 0 {
			lineCount.shapes--
		}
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
	if c.checking || c.open < 2*c.level {
		return
	}
	c.checks++
	c.checking, c.kept, c.closes = true, c.open, 0
	time.AfterFunc(stmtPatience, func() {
		inUse, size := len(d.pool.Pins()), d.pool.Stats().MaxOpenConnections
		d.stmts.mu.Lock()
		open, leaks := c.open, c.leaks(limit, inUse, size > 0 && inUse >= size)
		d.stmts.mu.Unlock()
		if leaks && !d.pool.Closed() {
			d.report(e, Finding{
				Kind: StmtLeak, Count: int64(open),
				Message: fmt.Sprintf("%s holds %d prepared statements open, and the number keeps growing", at(e.stack), open),
				Fix:     "Close each statement, prepare it once and share it, or query without Prepare.",
			})
		}
	})
}

// leaks ends a check. Copies of a statement that nobody closes are a leak at
// once. A large set, or the statements of requests that queue for a full pool,
// look much the same, so anything else must also have doubled since the last check.
func (c *stmtCount) leaks(limit, inUse int, full bool) bool {
	c.checking = false
	if c.kept < limit || c.open <= inUse { // those in use are closed when their pin ends
		return false
	}
	abandoned := c.closes == 0 && !full && c.open >= variedFactor*c.shapes
	if c.level > 0 && c.kept < 2*c.level {
		return false
	}
	doubled := c.level > 0
	c.level = c.open
	return abandoned || doubled
}
