package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// cleanup is what to undo at the end, last first.
type cleanup []func(context.Context) error

func (c *cleanup) add(step func(context.Context) error) { *c = append(*c, step) }

func (c *cleanup) close(closer io.Closer) {
	c.add(func(context.Context) error { return closer.Close() })
}

// run gives each step a limit of its own, so that a stuck one cannot keep the schema from being dropped.
func (c *cleanup) run() (err error) {
	for _, step := range slices.Backward(*c) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		err = errors.Join(err, step(ctx))
		cancel()
	}
	return err
}
