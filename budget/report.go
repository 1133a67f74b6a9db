package budget

import (
	"slices"
	"strings"
)

// Status is the outcome of one rule.
type Status string

// The outcomes of a rule. Only Violated makes a plan fail.
const (
	Passed      Status = "passed"
	Violated    Status = "violated"
	Advice      Status = "advice"       // the plan can work, but is likely to hurt
	NotVerified Status = "not_verified" // a fact that the rule needs is missing
)

// Result is one rule applied to one plan.
type Result struct {
	// Rule is the rule's stable name, such as "time_budget".
	Rule   string `json:"rule"`
	Status Status `json:"status"`
	// Detail is the arithmetic, such as "1s × (3+1) = 4s exceeds 3s".
	Detail string `json:"detail"`
	// Fix says what would pass. It is empty if the rule passed.
	Fix string `json:"fix,omitempty"`
}

// String returns the detail and the fix on one line.
func (r Result) String() string {
	if r.Fix == "" {
		return r.Detail
	}
	return r.Detail + ": " + r.Fix
}

// Report is a list of results, passed ones included.
type Report []Result

// Only returns the results that have the given status.
func (r Report) Only(s Status) Report {
	return slices.DeleteFunc(slices.Clone(r), func(x Result) bool { return x.Status != s })
}

// Err returns an [*Error] if any rule is violated, and otherwise nil.
func (r Report) Err() error {
	if v := r.Only(Violated); len(v) > 0 {
		return &Error{Violations: v}
	}
	return nil
}

// WithKeys returns a copy that calls fields by their keys in a file:
// pool_size for PoolSize.
func (r Report) WithKeys() Report {
	var pairs []string
	for _, f := range fields {
		pairs = append(pairs, f.name, f.key)
	}
	keys := strings.NewReplacer(pairs...)
	r = slices.Clone(r)
	for i, x := range r {
		r[i].Detail, r[i].Fix = keys.Replace(x.Detail), keys.Replace(x.Fix)
	}
	return r
}

// Error is the error of a plan that cannot work.
type Error struct {
	Violations Report
}

// Error returns one line for each violation.
func (e *Error) Error() string {
	lines := make([]string, len(e.Violations))
	for i, v := range e.Violations {
		lines[i] = "budget: " + v.Rule + ": " + v.String()
	}
	return strings.Join(lines, "\n")
}
