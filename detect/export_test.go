package detect

import "github.com/poolwatch/poolwatch/instrument"

// DumpGoroutines is for the benchmark.
var DumpGoroutines = dumpGoroutines

// EndDumpRest lets the next stall have a goroutine dump, whatever the last one cost.
func EndDumpRest() {
	lastDump.Lock()
	defer lastDump.Unlock()
	lastDump.rest = 0
}

// LastDump returns when the last dump was taken.
func LastDump() instrument.Time {
	lastDump.Lock()
	defer lastDump.Unlock()
	return lastDump.at
}
