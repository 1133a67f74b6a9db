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
	hasValue bool // a bare ? is among those kept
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
	if len(item) > 1 && isConstant(item) {
		p.out = append(p.out[:f.start], '?')
		item = p.out[f.start:]
	}
	if f.mode == listOfFields {
		return
	}
	f.items++
	p.facts.ListLen = max(p.facts.ListLen, f.items)
	for _, k := range f.kept[:f.distinct] {
		if int(k.end) < f.start && bytes.Equal(p.out[k.start:k.end], item) {
			p.out = p.out[:f.start-len(", ")]
			return
		}
	}
	if int(f.distinct) < len(f.kept) {
		f.kept[f.distinct].start, f.kept[f.distinct].end = uint32(f.start), uint32(len(p.out))
		f.distinct++
		f.hasValue = f.hasValue || string(item) == "?"
	}
}

// skipValues passes over the plain values that follow a comma, each with its
// own comma. They would all be dropped, and long lists are made of them.
func (p *parser) skipValues() {
	f := p.top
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
		f.items++
		p.facts.ListLen = max(p.facts.ListLen, f.items)
	}
}

// isConstant reports whether a written item is a value, NULL or DEFAULT, cast or not.
func isConstant(item []byte) bool {
	switch {
	case item[0] == '?':
		item = item[1:]
	case bytes.HasPrefix(item, []byte("NULL")):
		item = item[len("NULL"):]
	case bytes.HasPrefix(item, []byte("CAST(? AS ")):
		return isType(item[len("CAST(? AS "):])
	default:
		return string(item) == "DEFAULT"
	}
	return len(item) == 0 || bytes.HasPrefix(item, []byte("::")) && isType(item)
}

// isType reports whether written text holds only a type: no operator, and no
// keyword but that of "with time zone".
func isType(b []byte) bool {
	for i, quoted := 0, false; i < len(b); i++ {
		switch class := classes[b[i]]; {
		case b[i] == '"':
			quoted = !quoted
		case quoted:
		case bytes.HasPrefix(b[i:], []byte("WITH time")):
			i += len("WITH")
		case class&(isUpper|isOperator) != 0:
			return false
		}
	}
	return true
}
