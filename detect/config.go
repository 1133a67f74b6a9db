package detect

import (
	"log/slog"
	"time"
)

// Config is how one pool is judged. Start from [Defaults].
type Config struct {
	// Logger gets the findings. If nil, it is slog.Default at the time.
	Logger *slog.Logger
	// Handlers get every finding, with no rate limit.
	Handlers []func(Finding)
	// Silenced lists kinds that are neither reported nor counted.
	Silenced []Kind
	// LogInterval is the least time between two log lines of one kind, site and shape.
	LogInterval time.Duration

	// A finding fires at or above these.
	Repeats    int           // runs of one shape in a scope
	IdlePin    time.Duration // unused at a stretch
	LeakedPin  time.Duration // unused after the scope's end
	Stall      time.Duration // with no connection moving
	Redials    int           // within a minute
	Pools      int           // opened by one call stack
	Statements int           // of one shape, held open by one line

	// And above these.
	Offset int // rows skipped
	Batch  int // items in one list
	Rows   int // read from one query
}

// Defaults returns the default configuration.
func Defaults() Config {
	return Config{
		LogInterval: time.Minute,
		Repeats:     5,
		IdlePin:     time.Second,
		LeakedPin:   2 * time.Second,
		Stall:       2 * time.Second,
		Redials:     30,
		Pools:       10,
		Statements:  100,
		Offset:      10_000,
		Batch:       500,
		Rows:        100_000,
	}
}

func (c *Config) logger() *slog.Logger {
	if c.Logger != nil {
		return c.Logger
	}
	return slog.Default()
}
