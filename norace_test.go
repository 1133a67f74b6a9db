//go:build !race

package poolwatch_test

const raceEnabled = false
