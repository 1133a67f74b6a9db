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
	lowest   int  // since the check was set
	checking bool // a timer is set
	reported int  // the count then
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
	if sameCount.open >= limit {
		d.watchStatementsLocked(sameCount, limit, e)
	} else if lineCount.open >= variedFactor*limit {
		d.watchStatementsLocked(lineCount, variedFactor*limit, e)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closeLocked(same)
		s.closeLocked(line)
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

func (s *openStatements) closeLocked(key stmtKey) {
	c := s.counts[key]
	c.open--
	c.lowest = min(c.lowest, c.open)
	if c.open == 0 {
		delete(s.counts, key)
	}
}

// watchStatementsLocked reports c if it stays at its height, and again at each doubling.
func (d *Detector) watchStatementsLocked(c *stmtCount, limit int, e evidence) {
	if c.checking || c.open < 2*c.reported {
		return
	}
	c.checking, c.lowest = true, c.open
	time.AfterFunc(stmtPatience, func() {
		// Statements in use are closed when their pin ends.
		inUse := len(d.pool.Pins())
		d.stmts.mu.Lock()
		open := c.open
		leaks := c.lowest >= limit && open > inUse && !d.pool.Closed()
		if c.checking = false; leaks {
			c.reported = open
		}
		d.stmts.mu.Unlock()
		if leaks {
			d.report(e, Finding{
				Kind: StmtLeak, Count: int64(open),
				Message: fmt.Sprintf("%s holds %d prepared statements open, and the number keeps growing", at(e.stack), open),
				Fix:     "Close each statement, prepare it once and share it, or query without Prepare.",
			})
		}
	})
}
