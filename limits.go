package poolwatch

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/poolwatch/poolwatch/budget"
)

// applyBudget sets the limits of db that have not been set. If any was set to
// something else, it sets none.
func applyBudget(db *sql.DB, b *budget.Budget) error {
	open := db.Stats().MaxOpenConnections
	idle, lifetime, idleTime := int(setting(db, "maxIdleCount")), time.Duration(setting(db, "maxLifetime")), time.Duration(setting(db, "maxIdleTime"))
	err := errors.Join(
		conflict("PoolSize", b.PoolSize, "SetMaxOpenConns", open),
		conflict("MaxIdle", b.MaxIdle, "SetMaxIdleConns", idle),
		conflict("ConnMaxLifetime", b.ConnMaxLifetime, "SetConnMaxLifetime", lifetime),
		conflict("ConnMaxIdleTime", b.ConnMaxIdleTime, "SetConnMaxIdleTime", idleTime),
	)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(b.PoolSize)
	if idle == 0 {
		db.SetMaxIdleConns(b.IdleLimit())
	}
	if b.ConnMaxLifetime > 0 {
		db.SetConnMaxLifetime(b.ConnMaxLifetime)
	}
	if b.ConnMaxIdleTime > 0 {
		db.SetConnMaxIdleTime(b.ConnMaxIdleTime)
	}
	return nil
}

// conflict takes zero for "not set". database/sql stores an idle limit of 0 as -1.
func conflict[T int | time.Duration](field string, declared T, setter string, set T) error {
	if declared == 0 || set == 0 || declared == set {
		return nil
	}
	return fmt.Errorf("poolwatch: the budget's %s is %v, but the pool has %s(%v), from a call or an earlier budget: "+
		"remove that or make them agree",
		field, declared, setter, max(set, 0))
}

// setting reads a limit that sql.DB has no getter for. It is 0, as if not set,
// should a Go release rename the field.
func setting(db *sql.DB, field string) int64 {
	if v := reflect.ValueOf(db).Elem().FieldByName(field); v.CanInt() {
		return v.Int()
	}
	return 0
}

// isZero reports whether db is a new(sql.DB), whose Driver method panics.
func isZero(db *sql.DB) bool {
	v := reflect.ValueOf(db).Elem().FieldByName("connector")
	return v.IsValid() && v.IsZero()
}
