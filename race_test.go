//go:build race

package poolwatch_test

const raceEnabled = true
