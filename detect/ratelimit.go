package detect

import (
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/table"
)

var seed = maphash.MakeSeed()

// lastLogged belongs to no pool, as a program may open one for each request.
// Past its limit it forgets the oldest, so a new finding is always logged.
var lastLogged = table.Table[logSlot]{Limit: 4096, Weight: func(s *logSlot) int64 { return s.at.Load() }}

type logKey struct {
	logger            weak.Pointer[slog.Logger]
	kind              Kind
	pool, site, shape string
}

type logSlot struct {
	logger weak.Pointer[slog.Logger] // keeps its part of the key from being reused
	at     atomic.Int64              // written under mu

	mu         sync.Mutex
	used       bool
	suppressed int64
}

// admit reports whether f may be logged now, and how many like it were not.
func admit(logger *slog.Logger, f *Finding, interval time.Duration) (ok bool, suppressed int64) {
	key := logKey{weak.Make(logger), f.Kind, f.Pool, f.Site, f.Shape}
	if f.Kind == Churn || f.Kind == PoolerPrepared {
		key.site, key.shape = "", "" // the pool is at fault, whichever line meets it
	}
	hash := maphash.Comparable(seed, key)
	s := lastLogged.Get(hash)
	if s == nil {
		s = lastLogged.Add(hash, &logSlot{logger: key.logger})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := instrument.Now()
	if s.used && now.Sub(instrument.Time(s.at.Load())) < interval {
		s.suppressed++
		return false, 0
	}
	s.at.Store(int64(now))
	suppressed, s.suppressed, s.used = s.suppressed, 0, true
	return true, suppressed
}
