package instrument_test

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/testenv"
	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// Pins are published without a lock, so this is mostly for the race detector.
func TestTimesStayInOrderUnderStress(t *testing.T) {
	p := watchtest.Unwatched(t, &fake{rows: 30, skip: true}, "", poolwatch.WithIdleThreshold(time.Millisecond))
	p.SetMaxOpenConns(4)
	p.SetConnMaxLifetime(3 * time.Millisecond)
	within := func(what string, part, whole time.Duration) {
		if part < 0 || part > whole {
			t.Errorf("%s: %v of %v", what, part, whole)
		}
	}
	defer instrument.Observe(instrument.Observer{
		QueryEnded: func(c *instrument.Call) { within("query", c.Duration, c.End.Sub(c.Start)) },
		PinEnded:   func(pin *instrument.Pin) { within("idle", pin.Idle, pin.Held) },
	})()

	shared := must(p.Prepare("SELECT shared"))
	var workers, reader sync.WaitGroup
	for worker := range uint64(8) {
		workers.Go(func() {
			rng := rand.New(rand.NewPCG(11, worker))
			for range 300 {
				ctx, end := poolwatch.StartScope(background, "job")
				ctx, cancel := context.WithTimeout(ctx, time.Duration(rng.IntN(3000))*time.Microsecond)
				stress(ctx, p.DB, shared, rng.IntN(4), rng.IntN(40))
				end()
				cancel()
			}
		})
	}
	reading, stop := context.WithCancel(background)
	reader.Go(func() {
		for reading.Err() == nil {
			for _, pin := range p.Snapshot().Held {
				within("idle so far", pin.Idle, pin.Held)
				pin.Pool.Survey()
			}
		}
	})
	workers.Wait()
	stop()
	reader.Wait()
	check(shared.Close())
	testenv.Eventually(t, func() bool {
		s, stats := p.Snapshot(), p.Stats()
		return s.InUse == 0 && s.Idle == stats.Idle && s.Statements == 0 && s.Waits <= stats.WaitCount
	}, "the gauges did not return to the truth")
}

// stress ignores errors: any call may meet the deadline.
func stress(ctx context.Context, db *sql.DB, shared *sql.Stmt, choice, rows int) {
	useTx := func(tx *sql.Tx, err error) {
		if err != nil {
			return
		}
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				r, err := tx.Stmt(shared).Query()
				for i := 0; err == nil && i < rows && r.Next(); i++ {
					_ = tx.QueryRow("SELECT inner_row").Scan(new(int))
				}
				_, _ = tx.Exec("SELECT 1")
			})
		}
		wg.Wait()
		_ = tx.Commit()
	}
	switch choice {
	case 0:
		useTx(db.BeginTx(ctx, nil))
	case 1:
		if conn, err := db.Conn(ctx); err == nil {
			useTx(conn.BeginTx(ctx, nil))
			_ = conn.Close()
		}
	case 2:
		_ = shared.QueryRowContext(ctx).Scan(new(int))
	default:
		_ = db.QueryRowContext(ctx, "SELECT 2").Scan(new(int))
	}
}
