package detect

import (
	"context"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/roster"
)

// Listener hears, at once and with no rate limit, of what happens under a
// context. Its methods run as those of an [instrument.Observer] do.
type Listener interface {
	// Finding is told of each finding.
	Finding(Finding)
	// Query is told of each statement.
	Query(*instrument.Call)
}

// Listen returns a context whose queries and findings l hears of.
func Listen(ctx context.Context, l Listener) context.Context {
	tag := instrument.TagOf(ctx)
	tag.Listener = l
	return context.WithValue(ctx, instrument.TagKey{}, &tag)
}

var subscribers roster.Roster[func(context.Context, *Finding)]

// Subscribe has an exporter told of every finding in every pool, with the
// context in which it arose. F runs as the hooks of an [instrument.Observer]
// do, or on a watchdog. The finding's Stack may be missing.
func Subscribe(f func(context.Context, *Finding)) (stop func()) {
	subscribers.Add(&f)
	return func() { subscribers.Remove(&f) }
}
