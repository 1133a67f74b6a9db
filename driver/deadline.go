package driver

import (
	"context"

	"github.com/poolwatch/poolwatch/detect"
)

// deadline ends a statement's time limit. It is nil where there is none.
type deadline context.CancelFunc

func (d deadline) release() {
	if d != nil {
		d()
	}
}

// limit gives a statement the budget's QueryTimeout, if the pool enforces it.
func (c *conn) limit(ctx context.Context) (context.Context, deadline) {
	s := c.pool.Settings()
	if !s.Enforce || s.Budget == nil || detect.Allows(c.state.Tag(ctx), detect.OverBudget) {
		return ctx, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Budget.QueryTimeout)
	return ctx, deadline(cancel)
}
