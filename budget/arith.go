package budget

import (
	"math"
	"math/big"
	"time"
)

// exact is an integer that cannot overflow.
type exact struct{ *big.Int }

func num[T ~int | ~int64](v T) exact { return exact{big.NewInt(int64(v))} }

func (a exact) plus(b exact) exact   { return exact{new(big.Int).Add(a.Int, b.Int)} }
func (a exact) minus(b exact) exact  { return exact{new(big.Int).Sub(a.Int, b.Int)} }
func (a exact) times(b exact) exact  { return exact{new(big.Int).Mul(a.Int, b.Int)} }
func (a exact) exceeds(b exact) bool { return a.Cmp(b.Int) > 0 }

// over divides, rounding down. It gives -1, which no field accepts, unless b is positive.
func (a exact) over(b exact) exact {
	if b.Sign() <= 0 {
		return num(-1)
	}
	return exact{new(big.Int).Div(a.Int, b.Int)}
}

// roundedDown drops what is below a millisecond from a longer duration.
func (a exact) roundedDown() exact {
	if ms := num(time.Millisecond); a.exceeds(ms) {
		return a.over(ms).times(ms)
	}
	return a
}

func (a exact) duration() string {
	if !a.IsInt64() {
		return "over " + time.Duration(math.MaxInt64).Truncate(time.Hour).String()
	}
	return time.Duration(a.Int64()).String()
}

func largest(first exact, rest ...exact) exact {
	for _, x := range rest {
		if x.exceeds(first) {
			first = x
		}
	}
	return first
}

func smaller(a, b exact) exact {
	if a.exceeds(b) {
		return b
	}
	return a
}
