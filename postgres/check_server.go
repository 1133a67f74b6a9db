package postgres

import (
	"fmt"
	"math"
	"time"

	"github.com/poolwatch/poolwatch/budget"
)

func checkPooler(s serverFacts, declared budget.Pooler) budget.Result {
	const rule = "server"
	seen := "reached directly"
	switch s.pooler {
	case "":
		return result(rule, budget.NotVerified, "let the pooler give two connections and a transaction at once",
			"reached through a pooler of unknown mode: %s", cause(s.poolerErr))
	case budget.PoolerSession, budget.PoolerTransaction:
		seen = fmt.Sprintf("reached through a %s pooler, whose own limits are not checked", s.pooler)
	case budget.PoolerNone:
	}
	if declared != "" && declared != s.pooler {
		return result(rule, budget.Advice, "set Pooler to "+string(s.pooler), "%s; Pooler declares otherwise", seen)
	}
	return result(rule, budget.Passed, "", "%s", seen)
}

func checkLimits(s serverFacts, b budget.Budget) budget.Report {
	// A declared reserve above the server's own is room kept for other clients.
	report := budget.Report{b.CheckLimit(budget.Limit{
		Rule: "max_connections", Setting: "max_connections",
		Max: s.maxConnections, Reserved: max(s.reserved, b.ReservedSlots),
	})}
	if b.ServerLimit > 0 && b.ServerLimit != s.maxConnections {
		report = append(report, result("declared_limit", budget.Advice, fmt.Sprintf("set ServerLimit to %d", s.maxConnections),
			"ServerLimit is %d, but max_connections is %d", b.ServerLimit, s.maxConnections))
	}
	for _, l := range []budget.Limit{
		{Rule: "role_limit", Setting: "the role's CONNECTION LIMIT", Max: s.roleLimit},
		{Rule: "database_limit", Setting: "the database's CONNECTION LIMIT", Max: s.databaseLimit},
	} {
		switch {
		case l.Max < 0:
			report = append(report, result(l.Rule, budget.Passed, "", "%s is not set", l.Setting))
		case s.superuser:
			report = append(report, result(l.Rule, budget.Passed, "", "%s of %d does not bind a superuser", l.Setting, l.Max))
		default:
			report = append(report, b.CheckLimit(l))
		}
	}
	return report
}

// settingFor rounds d up to a value that a timeout setting can hold.
func settingFor(d time.Duration) time.Duration {
	d = min(max(d, time.Millisecond), math.MaxInt32*time.Millisecond)
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}

// alterRole words a fix that also works behind a pooler, which may drop DSN options.
func alterRole(setting string, d time.Duration) string {
	return fmt.Sprintf("as the pool's role, run ALTER ROLE SESSION_USER SET %s = '%dms'", setting, settingFor(d).Milliseconds())
}

func checkStatementTimeout(s serverFacts, b budget.Budget) budget.Result {
	const rule = "statement_timeout"
	have, fix := s.statementTimeout, alterRole(rule, b.QueryTimeout)
	switch {
	case b.QueryTimeout <= 0 || b.RequestBudget <= 0:
		return result(rule, budget.NotVerified, "set QueryTimeout and RequestBudget", "the plan has no times to compare")
	case have == 0:
		return result(rule, budget.Advice, fix, "off, so a statement can run on after its caller has gone")
	case have < b.QueryTimeout:
		return result(rule, budget.Violated, fmt.Sprintf("lower QueryTimeout to %v, or, %s", have, fix),
			"the server ends statements at %v, before QueryTimeout %v", have, b.QueryTimeout)
	case have > settingFor(max(b.RequestBudget, b.QueryTimeout)):
		return result(rule, budget.Advice, fix, "%v exceeds RequestBudget %v, so a statement can outlast its request", have, b.RequestBudget)
	}
	return result(rule, budget.Passed, "", "%v covers QueryTimeout %v and is not above the plan's longest time, %v",
		have, b.QueryTimeout, max(b.RequestBudget, b.QueryTimeout))
}

func checkIdleInTransaction(s serverFacts, b budget.Budget) budget.Result {
	const rule = "idle_in_transaction"
	have, fix := s.idleInTransaction, alterRole("idle_in_transaction_session_timeout", b.RequestBudget)
	switch {
	case b.RequestBudget <= 0:
		return result(rule, budget.NotVerified, "set RequestBudget", "the plan has no time to compare")
	case have == 0:
		return result(rule, budget.Advice, fix, "idle_in_transaction_session_timeout is off, so a forgotten transaction keeps its locks")
	case have < b.RequestBudget:
		return result(rule, budget.Advice, fix, "the server ends a transaction idle for %v, within RequestBudget %v", have, b.RequestBudget)
	}
	return result(rule, budget.Passed, "", "%v ≥ RequestBudget %v", have, b.RequestBudget)
}

func checkRole(s serverFacts, replica bool) budget.Result {
	const rule, orReplica = "role", ", or check it as a replica pool"
	switch {
	case replica && (s.standby || s.readOnly):
		return result(rule, budget.Passed, "", "a replica pool, and the session is read-only")
	case replica:
		return result(rule, budget.Advice, "point the DSN at a standby", "a replica pool puts its load on the primary")
	case s.standby:
		return result(rule, budget.Violated, "point the DSN at the primary"+orReplica,
			"a primary pool points at a standby, where every write fails with 25006")
	case s.readOnly:
		return result(rule, budget.Violated, "turn default_transaction_read_only off"+orReplica,
			"a primary pool gets read-only sessions, where every write fails with 25006")
	}
	return result(rule, budget.Passed, "", "a primary pool, and the session can write")
}
