package poolprom_test

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/poolwatch/poolwatch"
	"github.com/poolwatch/poolwatch/exporters/poolprom"
)

func ExampleNewCollector() {
	registry := prometheus.NewRegistry() // serve it with promhttp.HandlerFor
	registry.MustRegister(poolprom.NewCollector())

	// A pool is exported from the moment it is opened, which dials nothing.
	db, err := poolwatch.Open("postgres://localhost:5432/shop")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(10)

	families, err := registry.Gather()
	if err != nil {
		panic(err)
	}
	for _, f := range families {
		if f.GetName() == "poolwatch_connections_max" {
			fmt.Println(f.Metric[0].Label[0].GetValue(), f.Metric[0].Gauge.GetValue())
		}
	}
	// Output: localhost:5432/shop 10
}
