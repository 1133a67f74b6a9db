package boards

import (
	"fmt"
	"strings"
)

// Each function returns PromQL. Metrics are named without their prefix.

// now selects a metric in the chosen jobs, instances and pools.
func now(metric string, matchers ...string) string {
	all := append([]string{`job=~"$job"`, `instance=~"$instance"`, `pool=~"$pool"`}, matchers...)
	return fmt.Sprintf("poolwatch_%s{%s}", metric, strings.Join(all, ", "))
}

func rate(metric string, matchers ...string) string {
	return fmt.Sprintf("rate(%s[$__rate_interval])", now(metric, matchers...))
}

// growth is by how much a counter grew in the dashboard's time range.
func growth(metric string) string { return fmt.Sprintf("increase(%s[$__range])", now(metric)) }

// events is growth over a window for counters of rare events, whose series
// begin at 1 or more: one that is new in the window counts in full.
func events(metric, window string) string {
	return fmt.Sprintf("(last_over_time(%[1]s[%[2]s]) unless last_over_time(%[1]s[1h] offset %[2]s)) or increase(%[1]s[%[2]s])",
		now(metric), window)
}

func aggregate(op, by, expr string) string {
	if by == "" {
		return fmt.Sprintf("%s(%s)", op, expr)
	}
	return fmt.Sprintf("%s by (%s) (%s)", op, by, expr)
}

func sum(by, expr string) string     { return aggregate("sum", by, expr) }
func largest(by, expr string) string { return aggregate("max", by, expr) }
func positive(expr string) string    { return "(" + expr + " > 0)" }
func top(n int, expr string) string  { return fmt.Sprintf("topk(%d, %s)", n, positive(expr)) }

// ratio has no value where the divisor is zero, as for an unlimited or unused pool.
func ratio(dividend, divisor string) string { return dividend + " / " + positive(divisor) }

// inUse is the share of limit that each pool of each instance is using.
func inUse(limit string) string {
	return now("connections", `state="in_use"`) + " / ignoring (state) " + positive(now(limit))
}

// quantile reads native buckets, or else classic ones: a server stores one
// form. The comparison drops the NaN of a histogram that has not moved.
func quantile(q float64, by, histogram string) string {
	return fmt.Sprintf("(histogram_quantile(%[1]v, %[2]s) >= 0) or (histogram_quantile(%[1]v, %[3]s) >= 0)",
		q, sum(by, rate(histogram)), sum(by+", le", rate(histogram+"_bucket")))
}

// part is the rate of a histogram's "sum" or "count", in whichever form each instance has.
func part(which, by, histogram string) string {
	return sum(by, fmt.Sprintf("histogram_%s(%s) or %s", which, rate(histogram), rate(histogram+"_"+which)))
}
