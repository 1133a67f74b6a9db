package detect

import (
	"context"

	"github.com/poolwatch/poolwatch/instrument"
)

// Allow returns a context under which these kinds, or all if none is named, stay silent.
func Allow(ctx context.Context, kinds ...Kind) context.Context {
	tag := instrument.TagOf(ctx)
	tag.Allowed |= setOf(kinds)
	return context.WithValue(ctx, instrument.TagKey{}, &tag)
}

// Allows reports whether the tag marks this kind as deliberate.
func Allows(tag instrument.Tag, k Kind) bool { return tag.Allowed != 0 && tag.Allowed&k.bit() != 0 }
