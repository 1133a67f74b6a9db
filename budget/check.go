package budget

import (
	"cmp"
	"fmt"
	"strings"
)

// A rule judges one thing about a plan.
type rule struct {
	name  string
	judge func(Budget) verdict
}

// A verdict with no status says that the rule does not apply.
type verdict struct {
	status  Status
	detail  string
	changes []change // candidates for the fix, best first
	note    string   // a fix that is no value of a field
}

// A change gives one field a new value.
type change struct {
	field string
	to    exact
}

// Check applies every rule that the declared fields allow, and returns the
// results in a fixed order, with advice and passed rules.
func (b Budget) Check() Report {
	var report Report
	for _, r := range rules {
		if result := r.apply(b); result.Status != "" {
			report = append(report, result)
		}
	}
	return report
}

func (r rule) apply(b Budget) Result {
	v := r.judge(b)
	result := Result{Rule: r.name, Status: v.status, Detail: v.detail}
	if v.status != Passed && v.status != "" {
		fixes := r.fixes(b, v.changes)
		if v.note != "" {
			fixes = append(fixes, v.note)
		}
		result.Fix = cmp.Or(strings.Join(fixes, ", or "), "no one value passes; change several")
	}
	return result
}

// fixes tries each change and words those that pass the rule. One that breaks
// another rule is offered only if all do, and then says so.
func (r rule) fixes(b Budget, changes []change) []string {
	var clean, partial []string
	for _, c := range changes {
		next, words, ok := c.applyTo(b)
		if !ok {
			continue
		}
		// A rule that falls silent is no pass, unless a negative value became "not declared".
		if status := r.judge(next).status; status != Passed && (status != "" || b.value(c.field).Int() >= 0) {
			continue
		}
		if broken := newlyViolated(b, next); len(broken) > 0 {
			partial = append(partial, fmt.Sprintf("%s (then see %s)", words, strings.Join(broken, ", ")))
		} else {
			clean = append(clean, words)
		}
	}
	if len(clean) > 0 {
		return clean
	}
	return partial
}

func (c change) applyTo(b Budget) (next Budget, words string, ok bool) {
	v := b.value(c.field)
	if !c.to.IsInt64() || c.to.Sign() < 0 || v.OverflowInt(c.to.Int64()) {
		return b, "", false
	}
	verb := "raise"
	if v.Int() <= 0 {
		verb = "set"
	} else if c.to.Int64() < v.Int() {
		verb = "lower"
	}
	v.SetInt(c.to.Int64())
	return b, fmt.Sprintf("%s %s to %v", verb, c.field, v.Interface()), true
}

func newlyViolated(before, after Budget) (names []string) {
	for _, r := range rules {
		if r.judge(after).status == Violated && r.judge(before).status != Violated {
			names = append(names, r.name)
		}
	}
	return names
}

// atMost is the verdict on "left ≤ right", in the words given for the two sides.
func atMost(left, right exact, leftText, rightText string, changes ...change) verdict {
	if left.exceeds(right) {
		return verdict{status: Violated, detail: leftText + " exceeds " + rightText, changes: changes}
	}
	return verdict{status: Passed, detail: leftText + " ≤ " + rightText}
}
