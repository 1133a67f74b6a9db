package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"

	"github.com/poolwatch/poolwatch/internal/pgcluster"
)

// database is where the shop keeps its tables for one run.
type database struct {
	description      string
	postgres         bool
	primary, replica driver.Connector
	serverLimit      int
	// outside is a bare pool for what others do to the database. Nothing watches it.
	outside *sql.DB
	// killer is given a driver's connection, and returns the func that kills it.
	killer func(conn any) func(context.Context) error
}

// openDatabase takes the first of DATABASE_URL, the installed PostgreSQL and SQLite.
func openDatabase(ctx context.Context, sqlite bool, undo *cleanup) (*database, error) {
	if sqlite {
		return openSQLite(ctx, "embedded SQLite", undo)
	}
	if dsn := os.Getenv("DATABASE_URL"); dsn != "" {
		return openPostgres(ctx, dsn, "PostgreSQL from DATABASE_URL", undo)
	}
	cluster, err := pgcluster.Start(ctx, pgcluster.Options{})
	if errors.Is(err, pgcluster.ErrNotInstalled) {
		return openSQLite(ctx, "embedded SQLite, as DATABASE_URL is not set and PostgreSQL is not installed", undo)
	}
	if err != nil {
		return nil, err
	}
	undo.add(func(context.Context) error { return cluster.Stop() })
	return openPostgres(ctx, cluster.DSN(), "a throw-away PostgreSQL cluster", undo)
}
