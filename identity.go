package poolwatch

import (
	"database/sql/driver"
	"path"
	"reflect"
	"regexp"
	"strings"

	"github.com/poolwatch/poolwatch/postgres"
	"github.com/poolwatch/poolwatch/shape"
)

// identity is what can be told of a pool without dialling.
type identity struct {
	// driver is a short name, which labels the pool if nothing better is known.
	driver  string
	dialect shape.Dialect
	// name is host:port/database, or empty.
	name string
}

var knownDrivers = map[string]identity{
	"github.com/jackc/pgx/v5/stdlib":         {driver: "pgx", dialect: shape.PostgreSQL},
	"github.com/jackc/pgx/v4/stdlib":         {driver: "pgx/v4", dialect: shape.PostgreSQL},
	"github.com/lib/pq":                      {driver: "postgres", dialect: shape.PostgreSQL},
	"github.com/uptrace/bun/driver/pgdriver": {driver: "pgdriver", dialect: shape.PostgreSQL},
	"github.com/go-sql-driver/mysql":         {driver: "mysql", dialect: shape.MySQL},
	"modernc.org/sqlite":                     {driver: "sqlite", dialect: shape.SQLite},
	"github.com/glebarez/go-sqlite":          {driver: "sqlite", dialect: shape.SQLite},
	"github.com/mattn/go-sqlite3":            {driver: "sqlite", dialect: shape.SQLite},
}

// mysqlAddress matches only a DSN that plainly ends in an address and a
// database, so that no part of a password can be taken for either.
var mysqlAddress = regexp.MustCompile(`(?:^|@)tcp\(([\w.:\[\]-]+)\)(/[\w$-]*)(?:\?[^/@]*)?$`)

func identify(dsn string, c driver.Connector) identity {
	pkg := "unknown"
	if t := reflect.TypeOf(c.Driver()); t != nil {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.PkgPath() != "" {
			pkg = t.PkgPath()
		}
	}
	id, known := knownDrivers[pkg]
	switch {
	case !known:
		id.driver = strings.TrimSuffix(path.Base(pkg), "_test")
	case dsn == "":
		id.name, _ = postgres.ConnectorName(c)
	case id.dialect == shape.PostgreSQL:
		id.name, _ = postgres.PoolName(dsn)
	case id.dialect == shape.MySQL:
		if m := mysqlAddress.FindStringSubmatch(dsn); m != nil {
			id.name = m[1] + m[2]
		}
	}
	return id
}
