package shop

import (
	"context"
	"database/sql"
)

// Queries has the names and the files of sqlc's output with emit_prepared_queries.
type Queries struct {
	db          *sql.DB
	getItemStmt *sql.Stmt
}

// New returns queries that are sent as text.
func New(db *sql.DB) *Queries { return &Queries{db: db} }

// Prepare returns queries that are prepared.
func Prepare(ctx context.Context, db *sql.DB) (*Queries, error) {
	stmt, err := db.PrepareContext(ctx, getItem)
	return &Queries{db, stmt}, err
}

func (q *Queries) queryRow(ctx context.Context, stmt *sql.Stmt, query string, args ...any) *sql.Row {
	if stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	return q.db.QueryRowContext(ctx, query, args...)
}
