package poolprom

import "github.com/prometheus/client_golang/prometheus"

// family is a metric's name and labels.
type family struct {
	desc *prometheus.Desc
	// counter is false for gauges and histograms.
	counter bool
}

// families is complete once the package is initialised.
var families []*family

func describe(name, help string, labels ...string) *family {
	f := &family{desc: prometheus.NewDesc("poolwatch_"+name, help, append(labels, "pool"), nil)}
	families = append(families, f)
	return f
}

func counter(name, help string, labels ...string) *family {
	f := describe(name+"_total", help, labels...)
	f.counter = true
	return f
}

var (
	pools           = describe("pools", "Open pools that share the name.")
	connections     = describe("connections", "Connections that are idle or in use.", "state")
	connectionsMax  = describe("connections_max", "The limit on open connections, or 0 if there is none.")
	opened          = counter("connections_opened", "Connections opened.")
	closed          = counter("connections_closed", "Connections closed.", "reason")
	connectDuration = describe("connect_duration_seconds", "Time to open a connection.")
	connectErrors   = counter("connect_errors", "Attempts to connect that failed.")
	waits           = counter("waits", "Waits for a connection.")
	waitSeconds     = counter("wait_seconds", "Time spent in waits that have ended.")
	badConnections  = counter("bad_connections", "Calls that the driver answered with ErrBadConn.", "op")
	badRetries      = counter("bad_connection_retries", "Calls that database/sql tried again after ErrBadConn.")

	pinDuration = describe("pin_duration_seconds", "Time from a connection leaving the pool to its return.", "kind")
	pinIdle     = counter("pin_idle_seconds", "The part of ended pins in which the connection was not used.", "kind")
	pinOldest   = describe("pin_oldest_seconds", "Age of the oldest open pin, or 0 if there is none.")

	sitePins        = counter("site_pins", "Ended pins of the heaviest call sites.", "site")
	siteSeconds     = counter("site_pin_seconds", "Connection time in ended pins of the heaviest call sites.", "site")
	siteIdle        = counter("site_pin_idle_seconds", "Idle connection time in ended pins of the heaviest call sites.", "site")
	siteConnections = describe("site_connections", "Connections that a call site holds now.", "site")
	siteOldest      = describe("site_pin_oldest_seconds", "Age of a call site's oldest open pin.", "site")

	queryDuration = describe("query_duration_seconds", "Time that a statement spent in the driver.", "operation")
	queryErrors   = counter("query_errors", "Failed calls on a connection that reached the caller, by SQLSTATE or class.", "code")
	transactions  = counter("transactions", "Transactions ended.", "outcome")
	txRetries     = counter("transaction_retries", "Transactions that InTx ran again, by the error's code.", "code")
	prepared      = counter("statements_prepared", "Statements prepared on the driver.")
	statements    = describe("statements_open", "Prepared statements that are open on the driver.")

	shapeQueries = counter("shape_queries", "Statements of the heaviest shapes.", "shape")
	shapeSeconds = counter("shape_query_seconds", "Time that the heaviest shapes spent in the driver.", "shape")
	scopesEnded  = counter("scopes", "Ended scopes that used the pool.", "scope")
	scopeQueries = counter("scope_queries", "Statements that ended scopes ran on the pool.", "scope")
	findings     = counter("findings", "Findings, including those that the log held back.", "kind", "scope")
	overflow     = counter("overflow", "Things dropped or merged at one of poolwatch's limits.", "limit")
)
