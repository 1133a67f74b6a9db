package poolpage

import "net/http"

// MaxPoints is how many points a pool's history keeps.
const MaxPoints = maxPoints

// Sample takes a look at the pools out of turn, and returns how many pools,
// names and points the handler then remembers.
func Sample(h http.Handler) (remembered int) {
	past := h.(*handler).history
	past.sample()
	past.mu.Lock()
	defer past.mu.Unlock()
	for _, points := range past.points {
		remembered += 1 + len(points)
	}
	return remembered + len(past.waits)
}
