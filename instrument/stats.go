package instrument

import "database/sql"

// maxFlights bounds the goroutines that can be stuck in one pool's Stats.
const maxFlights = 4

// Stats is what the *sql.DB last said of itself.
type Stats struct {
	sql.DBStats
	// At is when it was asked.
	At Time
	// Known is false until it has answered once.
	Known bool
}

// Watch lets the pool ask db for its statistics. They are the caller's last
// reading, since asking can block.
func (p *Pool) Watch(db *sql.DB, stats sql.DBStats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.db == nil {
		p.db, p.stats = db, Stats{DBStats: stats, At: Now(), Known: true}
		// Which of the connections closed so far ran out of idle time is lost.
		p.idleTimeBefore = min(stats.MaxIdleTimeClosed, p.counters.Closed[ClosedExpired])
	}
}

// Stats returns the last statistics without waiting for new ones.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// RefreshStats asks for new statistics and reports whether it did. It does so
// on a goroutine that ends with the answer, because Stats can block for seconds
// behind a Stmt.Close. Done, if not nil, is then called there.
func (p *Pool) RefreshStats(done func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.db == nil || p.flights >= maxFlights || done == nil && p.flights > 0 {
		return false
	}
	p.flights++
	db, at, expired := p.db, Now(), p.expired
	go func() {
		p.takeStats(Stats{DBStats: db.Stats(), At: at, Known: true}, expired)
		if done != nil {
			done()
		}
	}()
	return true
}

// takeStats stores s, which covers the cleaner's first so many closes.
func (p *Pool) takeStats(s Stats, covered int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flights--
	if s.WaitCount < p.stats.WaitCount || s.WaitDuration < p.stats.WaitDuration || s.At < p.stats.At {
		return // overtaken
	}
	p.stats = s
	closed := &p.counters.Closed
	n := max(0, covered-p.explained)
	idleTime := max(0, min(n, s.MaxIdleTimeClosed-p.idleTimeBefore-closed[ClosedIdleTime]))
	closed[ClosedIdleTime] += idleTime
	closed[ClosedLifetime] += n - idleTime
	p.explained += n
}

// DB returns the watched *sql.DB, or nil.
func (p *Pool) DB() *sql.DB {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.db
}
