package instrument

import "time"

// exactSum adds up durations exactly and without overflow. Floats would not do: added
// in another order they can come out a little lower, and to Prometheus any fall
// is a reset.
type exactSum struct {
	seconds int64
	rest    time.Duration // one connection adds here alone, which lasts 292 years
}

func (s *exactSum) add(o exactSum, sign int64) {
	s.seconds += sign * (o.seconds + int64(o.rest/time.Second))
	s.rest += time.Duration(sign) * (o.rest % time.Second)
	if s.rest < 0 {
		s.seconds, s.rest = s.seconds-1, s.rest+time.Second
	}
	s.seconds, s.rest = s.seconds+int64(s.rest/time.Second), s.rest%time.Second
}

func (s exactSum) float() float64 { return float64(s.seconds) + s.rest.Seconds() }
