package poolprom

import (
	"weak"

	"github.com/poolwatch/poolwatch/instrument"
)

// HasExemplars reports whether anything is kept for the pool.
func HasExemplars(pool weak.Pointer[instrument.Pool]) bool {
	_, ok := slowPins.Load(pool)
	return ok
}
