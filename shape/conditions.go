package shape

import (
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
)

type comparisonKind uint8

const (
	compareNone comparisonKind = iota
	compareEqual
	compareRange
	compareLimit
	compareOffset
	compareReadOnly
)

// A comparison says what the values that come next are for. It lasts through
// brackets, casts and calls, and ends at a column or a connective.
type comparison struct {
	left   token // a value that came before its operator
	kind   comparisonKind
	column bool // the current operand holds a column
}

func (p *parser) noteOperator(op string) {
	switch op {
	case "==":
		p.compare(compareEqual)
	case "<", "<=", ">", ">=":
		p.compare(compareRange)
	}
}

// comparesValues reports whether the current = has a value on both sides, as in
// "$1 = 0 OR id > $1". That switches a condition off, and is no key.
func (p *parser) comparesValues() bool {
	return p.left.kind == kindValue && strings.IndexByte("0123456789'-?$", p.peek()) >= 0
}

func (p *parser) compare(k comparisonKind) {
	if k == compareEqual && (p.comparesValues() || p.breaksTie()) {
		p.comparison = comparison{}
		return
	}
	if p.kind = k; p.left.kind == kindValue {
		p.noteCompared(&p.left)
	}
	p.comparison = comparison{kind: k}
}

func (p *parser) noteValue() {
	if p.top.array {
		p.facts.Traits |= HasArray
	}
	p.expect = noTable
	switch p.kind {
	case compareNone, compareLimit:
		if !p.column {
			p.left = p.tok
		}
	case compareEqual, compareRange:
		p.noteCompared(&p.tok)
	case compareOffset:
		if p.prev != kindSign || p.sql[p.tok.start-1] != '-' {
			p.noteOffset(&p.tok)
		}
		p.kind = compareNone
	case compareReadOnly:
		p.noteSetting()
	}
}

func (p *parser) noteCompared(t *token) {
	s := &p.facts
	switch {
	case p.kind == compareRange:
		s.Traits |= HasRange
	case t.arg == literal:
		from := t.start
		if from > 0 && p.sql[from-1] == '-' {
			from--
		}
		s.KeyHash = s.KeyHash*31 + maphash.String(seed, p.sql[from:t.end])
	case t.arg <= math.MaxUint16 && !slices.Contains(s.KeyArgs[:], uint16(t.arg)):
		if i := slices.Index(s.KeyArgs[:], 0); i >= 0 {
			s.KeyArgs[i] = uint16(t.arg)
		}
	}
}

func (p *parser) noteOffset(t *token) {
	if t.arg > 0 {
		p.facts.OffsetArg = int(t.arg)
	}
	if t.arg != literal {
		return
	}
	text := strings.Trim(p.text(t.span), "'")
	base := 0 // takes 0x10 and 1_000, but would read 010 as octal
	if strings.Trim(text, "0123456789") == "" {
		base = 10
	}
	n, _ := strconv.ParseInt(text, base, 64) // saturates; 0 if malformed
	if n == 0 {
		if f, err := strconv.ParseFloat(text, 64); err == nil && f > 0 && f < math.MaxInt64 {
			n = int64(math.Round(f))
		}
	}
	p.facts.Offset = max(p.facts.Offset, n)
}

// noteSetting takes the current token as the value of a read-only setting, if one is due.
func (p *parser) noteSetting() {
	if p.kind != compareReadOnly {
		return
	}
	p.kind = compareNone
	switch strings.ToLower(strings.Trim(p.text(p.tok.span), `'"`)) {
	case "on", "true", "yes", "1":
		p.facts.Traits |= SetsReadOnly
	}
}
