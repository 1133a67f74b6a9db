package shape

import "math"

// maxArgNames is SQLite's default limit on the placeholders of one statement.
const maxArgNames = 32766

// numbered reads the digits at i as an ordinal, with any junk after them.
func (l *lexer) numbered(i int) {
	var n int64
	for s := l.sql; uint(i) < uint(len(s)) && s[i]-'0' < 10; i++ {
		n = min(n*10+int64(s[i]-'0'), math.MaxInt32/2)
	}
	l.args = max(l.args, int32(n))
	l.emitValue(int32(n), l.skip(i, isLetter|isDigit))
}

// named reads :name, @name or $name. A name keeps the ordinal of its first use.
func (l *lexer) named(start int) {
	end := l.skip(start+1, isNamePart)
	n, ok := l.argNames[l.sql[start:end]]
	if !ok && len(l.argNames) < maxArgNames {
		if l.argNames == nil {
			l.argNames = map[string]int32{}
		}
		l.args++
		n = l.args
		l.argNames[l.sql[start:end]] = n
	}
	l.emitValue(n, end)
}

func (l *lexer) questionMark(i int) {
	switch c := l.at(i + 1); {
	case l.dialect == PostgreSQL && (c == '|' || c == '&'):
		l.operator(i)
	case l.dialect == PostgreSQL:
		l.emitValue(0, i+1) // the parser tells jsonb's operator from a placeholder
	case l.is(i+1, isDigit):
		l.numbered(i + 1)
	default:
		l.args++
		l.emitValue(l.args, i+1)
	}
}

// dollarStartsWord reports whether the dollar sign at i opens neither a placeholder nor a string.
func (l *lexer) dollarStartsWord(i int) bool {
	return !l.is(i+1, isDigit) && l.at(l.skip(i+1, isLetter|isDigit)) != '$'
}

func (l *lexer) dollar(i int) {
	if l.is(i+1, isDigit) {
		l.numbered(i + 1)
		return
	}
	switch tagEnd := l.skip(i+1, isLetter|isDigit); {
	case l.dialect != SQLite && l.at(tagEnd) == '$':
		l.dollarString(i, tagEnd+1)
	case l.dialect != SQLite || tagEnd == i+1:
		l.fail(i) // perhaps a dollar quote with a malformed tag
	default:
		l.named(i)
	}
}

// sigil reads what starts with a colon or an at sign.
func (l *lexer) sigil(i int) {
	c, next := l.sql[i], l.at(i+1)
	switch {
	case c == ':' && next == ':':
		l.emit(kindCast, i+2)
	case c == '@' && next == '@' && l.dialect != PostgreSQL && l.is(i+2, isLetter):
		l.emit(kindPrefix, i+2)
	case c == '@' && next == '?' && l.dialect == PostgreSQL, c == ':' && next == '=':
		l.emit(kindOperator, i+2)
	case (l.dialect == SQLite || l.dialect == Unknown) && l.is(i+1, isLetter|isDigit):
		l.named(i)
	case c == ':':
		l.emit(kindOperator, i+1)
	default:
		l.operator(i)
	}
}
