package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"

	"github.com/poolwatch/poolwatch/examples/demo/shop"
)

// openSQLite keeps the catalog in a file of its own. SQLite locks whole files,
// and a checkout that had read the one it writes would conflict with all others.
func openSQLite(ctx context.Context, description string, undo *cleanup) (*database, error) {
	dir, err := os.MkdirTemp("", "poolwatch-demo-")
	if err != nil {
		return nil, err
	}
	undo.add(func(context.Context) error { return os.RemoveAll(dir) })
	sales, catalog := filepath.Join(dir, "sales.db"), filepath.Join(dir, "catalog.db")
	for file, schema := range map[string]string{sales: shop.SalesSchema, catalog: shop.CatalogSchema} {
		db := sql.OpenDB(sqliteConnector{file: file})
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = wal;"+schema)
		if err := errors.Join(err, db.Close()); err != nil {
			return nil, err
		}
	}

	d := &database{
		description: description,
		primary:     sqliteConnector{file: sales, catalog: catalog},
		replica:     sqliteConnector{file: sales, catalog: catalog, readOnly: true},
		// With no server to end it, the connection is closed behind the pool's back.
		killer: func(conn any) func(context.Context) error {
			return func(context.Context) error { return conn.(driver.Conn).Close() }
		},
	}
	d.outside = sql.OpenDB(d.primary)
	undo.close(d.outside)
	return d, nil
}

type sqliteConnector struct {
	file, catalog string
	readOnly      bool
}

func (sqliteConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c sqliteConnector) Connect(ctx context.Context) (driver.Conn, error) {
	pragmas := []string{"busy_timeout(10000)", "synchronous(off)"}
	if c.readOnly {
		pragmas = append(pragmas, "query_only(true)")
	}
	conn, err := c.Driver().Open(c.file + "?" + url.Values{"_pragma": pragmas}.Encode())
	if err != nil || c.catalog == "" {
		return conn, err
	}
	_, err = conn.(driver.ExecerContext).ExecContext(ctx, "ATTACH ? AS catalog", []driver.NamedValue{{Ordinal: 1, Value: c.catalog}})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
