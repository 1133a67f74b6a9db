package shape

import (
	"hash/maphash"
	"slices"
	"strings"
)

// maxDepth bounds the parentheses that are followed. Deeper ones are still
// written without their literals, but their lists do not collapse.
const maxDepth = 200

// A frame is the state of a statement or of one pair of brackets in it.
type frame struct {
	list
	clause    clause
	verb      Operation
	condition bool // within WHERE, ON or HAVING
	array     bool // within the argument of ANY, ALL or unnest
	joined    bool // a JOIN awaits its ON or USING
	recursive bool // WITH RECURSIVE
	bracket   bool // opened by [
	ctes      int  // how many names of common table expressions are from outside
	cte       token
}

// A parser writes the shape and gathers the facts, in one pass over the tokens.
type parser struct {
	lexer
	progress
	out    []byte
	frames []frame
	top    *frame

	names         []byte // the tables' names, end to end
	reads, writes []span // in names
	ctes          []token
}

// progress is the part of a parser that starts from zero.
type progress struct {
	facts Statement
	comparison
	tableState

	hidden    uint64 // hash of the likely names that were written as ?
	prev      kind
	prevWord  uint8 // the previous token as a word, or 0
	prevRole  role  // of the keyword before the previous one
	signAt    int   // in out, where the current run of signs starts
	tooDeep   int   // brackets open beyond maxDepth
	verb      uint8 // the word for the summary
	current   Operation
	hasVerb   bool // the current statement's verb is known
	separated bool // a semicolon is yet to be written
}

func (p *parser) run(d Dialect, sql string) {
	if d > SQLite {
		d = Unknown
	}
	p.lexer = lexer{sql: sql, dialect: d, doubt: len(sql), firstComment: len(sql)}
	p.progress = progress{}
	p.out, p.names, p.reads, p.writes = p.out[:0], p.names[:0], p.reads[:0], p.writes[:0]
	p.out = slices.Grow(p.out, len(sql)+chunk)
	p.startStatement()
	for {
		p.next()
		t := &p.tok
		if p.table.kind != kindEnd {
			p.afterTable()
		}
		if t.kind == kindEnd {
			p.argNames = nil
			return
		}
		if p.separated && t.kind != kindSemicolon {
			p.out, p.separated = append(p.out, "; "...), false
		}
		if p.top.mode == listOfRows {
			p.betweenRows()
		}
		switch t.kind {
		case kindName:
			p.onWord()
		case kindQuoted:
			p.onName()
		case kindEither:
			p.onEither()
		case kindValue:
			p.onValue()
		case kindOperator:
			p.onOperator()
		case kindOpen:
			p.onOpen()
		case kindClose:
			p.onClose()
		case kindComma:
			p.onComma()
		case kindSemicolon:
			p.separated = len(p.out) > 0
			p.startStatement()
			continue
		default:
			p.write()
		}
		p.prev, p.prevWord = t.kind, t.word
	}
}

func (p *parser) startStatement() {
	p.frames = append(p.frames[:0], frame{})
	p.top, p.ctes = &p.frames[0], p.ctes[:0]
	p.prev, p.prevWord, p.tooDeep = kindEnd, 0, 0
	p.current, p.hasVerb = Other, false
	p.comparison, p.expect, p.muted = comparison{}, noTable, false
}

// tightAfter and tightBefore are the kinds that take no space on that side.
const (
	tightAfter  = 1<<kindEnd | 1<<kindOpen | 1<<kindDot | 1<<kindCast | 1<<kindSign | 1<<kindPrefix
	tightBefore = 1<<kindClose | 1<<kindComma | 1<<kindDot | 1<<kindCast
)

// space writes the space, if any, that goes before a token of kind k.
func (p *parser) space(k kind) {
	if (uint32(tightAfter)>>(p.prev&31)|uint32(tightBefore)>>(k&31))&1 == 0 {
		p.out = append(p.out, ' ')
	}
}

func (p *parser) write() {
	p.space(p.tok.kind)
	p.put(p.sql[p.tok.start:], p.tok.end-p.tok.start)
}

// chunk is a size that the compiler copies without a call.
const chunk = 16

// put writes the first n bytes of s.
func (p *parser) put(s string, n int) {
	if at := len(p.out); n <= chunk && len(s) >= chunk && cap(p.out)-at >= chunk {
		copy(p.out[at:at+chunk], s[:chunk])
		p.out = p.out[:at+n]
		return
	}
	p.out = append(p.out, s[:n]...)
}

// after reports whether the previous token is a word with the role r.
func (p *parser) after(r role) bool { return words[p.prevWord].role == r }

// afterOperand reports whether an operator here would be binary.
func (p *parser) afterOperand() bool {
	const operands = 1<<kindName | 1<<kindQuoted | 1<<kindValue | 1<<kindClose
	return uint32(operands)>>p.prev&1 != 0 || words[p.prevWord].flags&operand != 0
}

func (p *parser) onWord() {
	t := &p.tok
	w := &words[t.word]
	if t.word == 0 || (w.flags&(soft|verbOnly|named) != 0 || p.isLabel()) && !p.isKeyword(w) {
		if w.flags&named == 0 {
			t.word = 0
		}
		p.onName()
		return
	}
	if w.role == roleBoolean {
		t.kind, t.word, t.arg = kindValue, 0, literal
		p.onValue()
		return
	}
	t.kind = kindKeyword
	p.space(kindKeyword)
	p.put(w.padded, len(w.text))
	p.onKeyword(w)
	p.prevRole = words[p.prevWord].role
}

// isLabel reports whether any word here is a name, even a reserved one.
func (p *parser) isLabel() bool {
	return p.prev == kindDot || p.top.clause == inSelect && p.after(roleAs)
}

// isKeyword decides on a word that can also be a name.
func (p *parser) isKeyword(w *word) bool {
	switch {
	case p.isLabel() || w.flags&named != 0:
		return false
	case p.prev == kindEnd:
		return true
	case w.flags&verbOnly != 0:
		return false
	case p.current == Transaction || p.current == Session:
		return true
	case w.flags&modifier != 0 && p.after(roleConnective): // OR REPLACE
		return p.expect != noTable || p.current == DDL
	case p.expect != noTable:
		return false
	case w.role == roleConflict:
		return p.after(roleOn) && p.peek() != '.'
	case p.prev == kindOpen:
		return p.peekWord("BY") || w.op == Merge && p.peekWord("INTO") || w.role == roleRow && p.peek() == '('
	case w.role == roleRow:
		return p.peek() == '(' || p.prev == kindKeyword || p.prev == kindValue
	case p.prev == kindKeyword:
		return words[p.prevWord].flags&leads == 0 || w.role == roleSkip && p.top.clause == inOther
	}
	return p.afterOperand()
}

func (p *parser) onName() {
	t := &p.tok
	p.space(kindName)
	n := len(p.out)
	p.put(p.sql[t.start:], t.end-t.start)
	if t.upper {
		foldAll(p.out[n:])
	}
	p.noteName()
}

func foldAll(b []byte) {
	for i, c := range b {
		b[i] = c | classes[c]&isUpper
	}
}

// onEither keeps a double-quoted token only where no string can stand.
func (p *parser) onEither() {
	t, f := &p.tok, p.top
	assigned := f.clause == inSet && (p.prev == kindComma || p.after(roleSet)) && p.peek() == '='
	alias := p.after(roleAs) && (f.clause == inSelect || f.clause == inFrom || f.clause == inTarget)
	qualifier := p.at(t.end) == '.' && !p.is(t.end+1, isDigit)
	if p.prev == kindDot || p.expect != noTable || f.clause == inColumns || assigned || alias || qualifier {
		t.kind = kindQuoted
		p.onName()
		return
	}
	p.doubt = min(p.doubt, t.start)
	name := p.likelyName()
	if name {
		p.hidden = p.hidden*31 + maphash.String(seed, p.text(t.span))
		p.comparison = comparison{column: true}
	}
	t.kind, t.arg = kindValue, literal
	p.onValue()
}

// likelyName reports whether a double-quoted token, though hidden, is more
// likely a column than a string, and so should tell statements apart.
func (p *parser) likelyName() bool {
	f := p.top
	switch {
	case p.dialect == MySQL, p.current < Select || p.current > Merge, f.mode != notList:
		return false
	case p.prev == kindOperator, p.prev == kindSign:
		return false
	case p.beforeComparison():
		return true
	case p.kind != compareNone, p.after(roleConnective):
		return false
	case f.clause == inCall:
		outer := &p.frames[len(p.frames)-2]
		return p.prev == kindOpen && outer.mode == notList && outer.clause != inSet
	}
	return true
}

func (p *parser) beforeComparison() bool {
	return strings.IndexByte("=<>!", p.peek()) >= 0 ||
		slices.ContainsFunc([]string{"IN", "IS", "NOT", "LIKE", "ILIKE", "BETWEEN"}, p.peekWord)
}

func (p *parser) onValue() {
	t := &p.tok
	if t.arg == 0 && p.dialect == PostgreSQL && p.afterOperand() && p.sql[t.start] == '?' {
		t.kind = kindOperator
		p.write()
		return
	}
	if t.arg == literal && (p.top.bracket || p.is(t.end, isLetter|isDigit)) && p.endsTooSoon() {
		p.fail(t.start)
		return
	}
	if p.prev == kindSign {
		p.out = p.out[:p.signAt]
	}
	p.space(kindValue)
	p.out = append(p.out, '?')
	p.noteValue()
}

// endsTooSoon spots a quote that was not escaped, as in 'O'Brien': a word
// touches the string's end, and is neither a keyword nor a possible alias.
func (p *parser) endsTooSoon() bool {
	t := &p.tok
	if p.dialect == Unknown && p.top.bracket && strings.Contains(p.text(t.span), "]") {
		return true // in SQLite, the quote was part of a [name]
	}
	if last := p.sql[t.end-1]; last != '\'' && last != '"' || !p.is(t.end, isLetter|isDigit) {
		return false
	}
	end := p.skip(t.end, isNamePart)
	if p.top.clause == inSelect && p.dialect != Unknown && !strings.Contains(p.sql[end:], p.sql[t.end-1:t.end]) {
		return false
	}
	text := p.sql[t.end:end]
	return findWord(text, foldedTail(text)) == 0
}

func (p *parser) onOperator() {
	t := &p.tok
	op := p.text(t.span)
	if (op == "-" || op == "+" || op == "@") && !p.afterOperand() {
		if p.prev == kindSign || p.prev == kindPrefix {
			p.out = append(p.out, ' ') // two minus signs would read as a comment
		}
		p.write()
		if t.kind = kindSign; op == "@" {
			t.kind = kindPrefix
		} else if p.prev != kindSign {
			p.signAt = len(p.out) - 1
		}
		return
	}
	p.write()
	if p.top.condition {
		p.noteOperator(op)
	}
}

func (p *parser) onOpen() {
	outer, c := p.top, p.sql[p.tok.start]
	w := &words[p.prevWord]
	isName := p.prev == kindName || p.prev == kindQuoted
	columns := isName && outer.clause == inTarget
	if call := isName && !columns || w.flags&tight != 0; !call && (c == '(' || p.prev != kindClose && p.prev != kindValue) {
		p.space(kindOpen)
	}
	p.out = append(p.out, c)
	if len(p.frames) == maxDepth {
		p.tooDeep++
		p.expect = noTable
		return
	}
	p.frames = append(p.frames, frame{})
	p.top = &p.frames[len(p.frames)-1]
	f := p.top
	f.condition, f.bracket, f.ctes = outer.condition, c == '[', len(p.ctes)
	f.array = outer.array || w.role == roleAny || w.role == roleAll || w.role == roleUnnest
	f.mode, f.start = p.listMode(outer, c), len(p.out)
	switch {
	case p.expect != noTable:
		f.clause = inFrom
	case columns && outer.verb == Insert:
		f.clause = inColumns
	case columns && outer.verb == DDL:
		f.clause, p.frames[len(p.frames)-2].clause = inOther, inOther
	case isName && !columns:
		f.clause = inCall
	}
}

func (p *parser) onClose() {
	f, closed := p.top, false
	if p.tooDeep > 0 {
		p.tooDeep--
	} else if len(p.frames) > 1 {
		if f.mode == listOfItems || f.mode == listOfFields {
			p.endItem()
		}
		p.ctes = p.ctes[:f.ctes]
		p.frames = p.frames[:len(p.frames)-1]
		p.top, closed = &p.frames[len(p.frames)-1], true
	}
	p.out = append(p.out, p.sql[p.tok.start])
	p.expect = noTable
	if closed && p.top.mode == listOfRows {
		p.endItem()
	}
}

func (p *parser) onComma() {
	f := p.top
	if f.mode == notList || p.tooDeep > 0 {
		p.out = append(p.out, ',')
		p.noteComma()
		return
	}
	if f.mode == listOfItems || f.mode == listOfFields && p.prev != kindValue {
		p.endItem()
	}
	if f.mode == listOfItems && f.hasValue && p.kind == compareNone {
		p.skipValues()
	}
	p.out = append(p.out, ',')
	f.start = len(p.out) + 1
}
