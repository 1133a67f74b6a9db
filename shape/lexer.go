package shape

import "strings"

type kind uint8

const (
	kindEnd kind = iota // also "nothing yet"
	kindName
	kindKeyword
	kindQuoted // a quoted name
	kindEither // double-quoted, where that can be a name or a string
	kindValue
	kindOperator
	kindSign // unary + or -
	kindPrefix
	kindOpen
	kindClose
	kindComma
	kindDot
	kindCast
	kindSemicolon
)

// literal is token.arg for a value that is no placeholder.
const literal = -1

type span struct{ start, end int }

type token struct {
	span
	arg  int32 // of a value: its ordinal, 0 if that is unknown, or literal
	kind kind
	word uint8 // index in words
	// upper is set on a name that has upper-case letters.
	upper bool
}

// Classes of bytes.
const (
	isSpace = 1 << iota
	isLetter
	isDigit
	isDollar
	isOperator
	isUpper = 'a' - 'A' // so that c|class&isUpper folds c

	isNamePart = isLetter | isDigit | isDollar
)

var classes = func() (t [256]uint8) {
	for i := range t {
		switch c := byte(i); {
		case c <= ' ' || c == 0x7f:
			t[c] = isSpace
		case c-'A' < 26:
			t[c] = isLetter | isUpper
		case c-'a' < 26 || c == '_' || c >= 0x80:
			t[c] = isLetter
		case c-'0' < 10:
			t[c] = isDigit
		case c == '$':
			t[c] = isDollar
		case strings.IndexByte("+-*/<>=~!@#%^&|", c) >= 0:
			t[c] = isOperator
		}
	}
	return t
}()

// A lexer cuts text into tokens and drops whitespace and comments.
type lexer struct {
	sql     string
	pos     int
	tok     token
	dialect Dialect

	// broken is set when the text cannot be trusted from doubt on. Until
	// then, doubt is the first place from which a stray quote would mislead.
	broken       bool
	doubt        int
	firstComment int

	args     int32            // the highest ordinal so far
	argNames map[string]int32 // ordinals of named placeholders
}

// at returns the byte at i, or 0 past the end.
func (l *lexer) at(i int) byte {
	if uint(i) < uint(len(l.sql)) {
		return l.sql[i]
	}
	return 0
}

func (l *lexer) is(i int, class uint8) bool { return classes[l.at(i)]&class != 0 && i < len(l.sql) }

// skip returns the end of the run of class that starts at i.
func (l *lexer) skip(i int, class uint8) int {
	s := l.sql
	for uint(i) < uint(len(s)) && classes[s[i]]&class != 0 {
		i++
	}
	return i
}

// peek returns the next byte that is not whitespace.
func (l *lexer) peek() byte { return l.at(l.skip(l.pos, isSpace)) }

func (l *lexer) text(s span) string { return l.sql[s.start:s.end] }

func (l *lexer) emit(k kind, end int) { l.tok.kind, l.tok.end, l.pos = k, end, end }

func (l *lexer) emitValue(arg int32, end int) {
	l.tok.arg = arg
	l.emit(kindValue, end)
}

// fail ends the text, and distrusts it from i or from an earlier quote.
func (l *lexer) fail(i int) {
	l.broken, l.doubt = true, min(l.doubt, i)
	l.emit(kindEnd, len(l.sql))
}

// next reads one token into l.tok.
func (l *lexer) next() {
	for {
		s, i := l.sql, l.pos
		var c, class byte
		for ; ; i++ {
			if uint(i) >= uint(len(s)) {
				l.tok = token{}
				return
			}
			c = s[i]
			if class = classes[c]; class != isSpace {
				break
			}
		}
		l.tok = token{span: span{start: i}}
		if class&isLetter != 0 {
			l.word(i)
			return
		}
		if class&isDigit != 0 {
			l.number(i)
			return
		}
		switch c {
		case ',':
			l.emit(kindComma, i+1)
		case '(':
			l.emit(kindOpen, i+1)
		case ')', ']':
			l.emit(kindClose, i+1)
		case ';':
			l.emit(kindSemicolon, i+1)
		case '.':
			if l.is(i+1, isDigit) {
				l.number(i)
			} else {
				l.emit(kindDot, i+1)
			}
		case '\'':
			l.quotedString(i, l.dialect == MySQL)
		case '"', '`', '[':
			l.quotedName(i)
		case '$':
			l.dollar(i)
		case '?':
			l.questionMark(i)
		case ':', '@':
			l.sigil(i)
		case '=':
			if l.is(i+1, isOperator) {
				l.operator(i)
			} else {
				l.emit(kindOperator, i+1)
			}
		case '\\':
			l.fail(i) // no dialect has one outside a string
		case '-', '/', '#':
			if l.comment(i) {
				continue
			}
			l.operator(i)
		default:
			l.operator(i)
		}
		return
	}
}

func (l *lexer) word(start int) {
	s, i := l.sql, start
	var tail uint64
	var all uint8
	for ; uint(i) < uint(len(s)); i++ {
		class := classes[s[i]]
		if class&isNamePart == 0 {
			break
		}
		all |= class
		tail = tail<<8 | uint64(s[i]|class&isUpper)
	}
	if i < len(s) && (s[i] == '\'' || s[i] == '&') && l.prefixedString(start, i) {
		return
	}
	l.tok.upper = all&isUpper != 0
	l.emit(kindName, i)
	// Most words are settled by their first slot, without a call.
	if id := wordSlots[wordSlot(tail)]; id == 0 || words[id].tail == tail && i-start < 8 {
		l.tok.word = id
	} else {
		l.tok.word = findWord(s[start:i], tail)
	}
}

// number takes any letters that follow along with the digits: 0x1F, 1_000 and 12abc alike.
func (l *lexer) number(i int) {
	for {
		i = l.skip(i, isDigit|isLetter)
		c := l.at(i)
		if c != '.' && (c != '+' && c != '-' || !l.exponentSign(i)) {
			l.emitValue(literal, i)
			return
		}
		i++
	}
}

func (l *lexer) exponentSign(i int) bool {
	return fold(l.sql[i-1]) == 'e' && l.is(i+1, isDigit) && fold(l.at(l.tok.start+1)) != 'x'
}

func (l *lexer) operator(start int) {
	// No real operator is longer, and the bound keeps a run of signs linear.
	const longest = 6
	if l.sql[start] == '*' && l.at(start+1) == '/' && l.at(start+2) != '*' {
		l.fail(min(l.firstComment, start)) // a comment ended sooner than its author meant
		return
	}
	end := start + 1
	for end-start < longest && l.is(end, isOperator) && l.continuesOperator(end) {
		end++
	}
	// As in PostgreSQL, only an unusual operator may end in a sign, as #- does.
	for end-start > 1 && (l.sql[end-1] == '+' || l.sql[end-1] == '-') &&
		(l.dialect != PostgreSQL || l.is(end, isDigit) || l.at(end) == '.' || !strings.ContainsAny(l.sql[start:end], "~!@#%^&|?")) {
		end--
	}
	l.emit(kindOperator, end)
}

func (l *lexer) continuesOperator(i int) bool {
	switch c := l.sql[i]; c {
	case '-':
		return l.at(i+1) != '-'
	case '/':
		return l.at(i+1) != '*' && l.at(i+1) != '/'
	case '*':
		return l.at(i+1) != '/'
	case '#', '@':
		return l.dialect == PostgreSQL
	}
	return true
}
