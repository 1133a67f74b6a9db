package detect

import (
	"slices"
	"sync"
)

// maxRecent is how many findings [Recent] keeps.
const maxRecent = 100

var recent struct {
	sync.Mutex
	findings []Finding
}

func remember(f Finding) {
	recent.Lock()
	defer recent.Unlock()
	if len(recent.findings) == maxRecent {
		recent.findings = slices.Delete(recent.findings, 0, 1)
	}
	recent.findings = append(recent.findings, f)
}

// Recent returns the last 100 findings that passed the log's rate limit, newest first.
func Recent() []Finding {
	recent.Lock()
	defer recent.Unlock()
	findings := slices.Clone(recent.findings)
	slices.Reverse(findings)
	return findings
}
