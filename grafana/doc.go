// Package grafana holds poolwatch's Grafana dashboards, its Prometheus alerts,
// and their tests. See docs/dashboards.md.
package grafana

//go:generate go run ./generate
