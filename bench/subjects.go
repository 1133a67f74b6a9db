package main

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	xsam "github.com/XSAM/otelsql"
	"github.com/prometheus/client_golang/prometheus"
	uptrace "github.com/uptrace/opentelemetry-go-extra/otelsql"
	nhat "go.nhat.io/otelsql"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolprom"
	"github.com/poolwatch/poolwatch/shape"
)

// subject is a pool on the do-nothing driver, bare or behind a wrapper.
type subject struct {
	db   *sql.DB
	ours bool // the others have no scopes
}

// registry has the collector, so that every run pays for it.
var registry = sync.OnceValue(func() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(poolprom.NewCollector())
	return r
})

func newMeters() metric.MeterProvider {
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
}

func pooled(db *sql.DB) subject {
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	return subject{db: db}
}

func openOurs(c driver.Connector, name string) (subject, error) {
	registry()
	db, err := poolwatch.OpenDB(c, poolwatch.WithName(name), poolwatch.WithDialect(shape.PostgreSQL))
	if err != nil {
		return subject{}, err
	}
	s := pooled(db)
	s.ours = true
	return s, nil
}

// openLightest returns the bare driver, poolwatch and uptrace.
func openLightest(d null) ([]subject, error) {
	ours, err := openOurs(d, "bench")
	if err != nil {
		return nil, err
	}
	return []subject{pooled(sql.OpenDB(d)), ours, pooled(uptrace.OpenDB(d, uptrace.WithMeterProvider(newMeters())))}, nil
}

// openAll returns those, and then nhat and XSAM.
func openAll(d null) ([]subject, error) {
	subjects, err := openLightest(d)
	viaNhat, errNhat := nhat.Wrap(d, nhat.WithMeterProvider(newMeters())).(driver.DriverContext).OpenConnector("")
	if err := errors.Join(err, errNhat); err != nil {
		return nil, err
	}
	return append(subjects, pooled(sql.OpenDB(viaNhat)), pooled(xsam.OpenDB(d, xsam.WithMeterProvider(newMeters())))), nil
}

func closeAll(subjects ...subject) {
	for _, s := range subjects {
		_ = s.db.Close()
	}
}

// statements returns n statements of about 100 bytes, each with a shape of its own.
func statements(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("SELECT o.id, o.total, o.created_at FROM orders_%d o WHERE o.customer_id = $1 AND o.state = 'paid'", i)
	}
	return all
}
