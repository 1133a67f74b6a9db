// Package worker runs jobs from a PostgreSQL table, each in a scope of its own.
package worker

import (
	"context"
	"database/sql"
	"errors"

	"github.com/poolwatch/poolwatch"
)

// Schema is the queue.
const Schema = `CREATE TABLE jobs (id bigserial PRIMARY KEY, kind text NOT NULL, argument text NOT NULL)`

// Handler does one job. It must use tx: going back to the pool is a nested checkout.
type Handler func(ctx context.Context, tx *sql.Tx, argument string) error

// Drain runs the jobs of one kind until none is left or one fails, which stays
// in the queue. Many workers may drain at once.
func Drain(ctx context.Context, db *sql.DB, kind string, handle Handler) error {
	for {
		if found, err := runOne(ctx, db, kind, handle); !found || err != nil {
			return err
		}
	}
}

func runOne(ctx context.Context, db *sql.DB, kind string, handle Handler) (found bool, err error) {
	// One scope for each job, not for the loop. Its name is a metric label: the kind, never the id.
	ctx, end := poolwatch.StartScope(ctx, "job "+kind)
	defer end()

	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer tx.Rollback()

	var argument string
	err = tx.QueryRowContext(ctx, `
		DELETE FROM jobs WHERE id = (SELECT id FROM jobs WHERE kind = $1 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING argument`, kind).Scan(&argument)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := handle(ctx, tx, argument); err != nil {
		return true, err
	}
	return true, tx.Commit()
}
