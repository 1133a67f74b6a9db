package shape

import "bytes"

type listMode uint8

const (
	notList      listMode = iota
	listOfItems           // IN (...) or ARRAY[...]: repeated items are dropped
	listOfRows            // VALUES: repeated rows are dropped
	listOfFields          // one row or tuple: every field is kept
)

// A list collapses as it is written: each finished item is compared with
// those kept so far, and taken back if it is one of them.
type list struct {
	start    int // in out, of the current item
	items    int
	kept     [4]struct{ start, end uint32 }
	distinct uint8
	hasValue bool // a lone value is among those kept
	mode     listMode
}

// listMode returns the mode of the bracket c that was just written in outer.
func (p *parser) listMode(outer *frame, c byte) listMode {
	switch {
	case c == '(' && p.after(roleIn), c == '[' && p.after(roleArray):
		return listOfItems
	case outer.mode == notList || outer.start != len(p.out)-1 && !p.after(roleRow):
		return notList
	case c == '[':
		return listOfItems
	}
	return listOfFields
}

// betweenRows ends a run of VALUES rows at the first token that is no part of it.
func (p *parser) betweenRows() {
	if t := &p.tok; t.kind != kindOpen && t.kind != kindComma && words[t.word].role != roleRow {
		p.top.mode = notList
	}
}

func (p *parser) endItem() {
	f := p.top
	if f.start >= len(p.out) {
		return
	}
	item := p.out[f.start:]
	if n := absentValue(item); n > 0 {
		p.out = append(append(p.out[:f.start], '?'), item[n:]...)
		item = p.out[f.start:]
	}
	if f.mode == listOfFields {
		return
	}
	p.countItem()
	for i := range f.kept[:f.distinct] {
		k := &f.kept[i]
		if int(k.end) >= f.start || !alike(p.out[k.start:k.end], item) {
			continue
		}
		p.out = p.out[:f.start-len(", ")]
		if int(k.end) == len(p.out) && len(item) > int(k.end-k.start) { // keep the one with the casts
			p.out = append(p.out[:k.start], item...)
			k.end = uint32(len(p.out))
		}
		return
	}
	if int(f.distinct) < len(f.kept) {
		f.kept[f.distinct].start, f.kept[f.distinct].end = uint32(f.start), uint32(len(p.out))
		f.distinct++
		f.hasValue = f.hasValue || item[0] == '?' && 1+castLen(item[1:]) == len(item)
	}
}

func (p *parser) countItem() {
	p.top.items++
	p.facts.ListLen = max(p.facts.ListLen, p.top.items)
}

// skipValues passes over the plain values that follow a comma, each with its
// own comma. They would all be dropped, and long lists are made of them.
func (p *parser) skipValues() {
	for {
		i := p.skip(p.pos, isSpace)
		saved := p.args
		switch c := p.at(i); {
		case c-'0' < 10:
			i = p.skip(i, isDigit)
		case c == '$' && p.dialect == PostgreSQL && p.is(i+1, isDigit):
			i = p.skip(i+1, isDigit)
		case c == '?':
			i++
			p.args++
		case c == '\'' && p.dialect != Unknown && p.doubt < i:
			i = max(i, p.closingQuote(i, p.dialect == MySQL))
		default:
			return
		}
		if p.at(i) != ',' {
			p.args = saved
			return
		}
		p.pos = i + 1
		p.countItem()
	}
}

// absentValue returns the length of the NULL or DEFAULT that makes up a written item, or 0.
func absentValue(item []byte) int {
	const null = "NULL"
	switch {
	case string(item) == "DEFAULT":
		return len(item)
	case bytes.HasPrefix(item, []byte(null)) && len(null)+castLen(item[len(null):]) == len(item):
		return len(null)
	}
	return 0
}

// alike reports whether two written items are the same but for casts that one of them lacks.
func alike(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		value := a[0] == '?'
		if a, b = a[1:], b[1:]; !value {
			continue
		}
		if m, n := castLen(a), castLen(b); m == 0 || n == 0 {
			a, b = a[m:], b[n:]
		}
	}
	return len(a) == 0 && len(b) == 0
}

// castLen returns the length of the casts that written text starts with, if
// they run to the end of their item, or 0.
func castLen(b []byte) int {
	if len(b) == 0 || b[0] != ':' {
		return 0
	}
	return typeLen(b)
}

func typeLen(b []byte) int {
	const longest = 128 // keeps the comparison with a kept item linear
	depth, quoted := 0, false
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case i >= longest:
			return 0
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && (c == ',' || c == ')' || c == ']'):
			return i
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == 'W' && bytes.HasPrefix(b[i:], []byte("WITH time")):
			i += len("WITH")
		case classes[c]&(isUpper|isOperator) != 0: // a keyword or an operator
			return 0
		}
	}
	return len(b)
}
