package shape

import "strings"

// closingQuote returns the index after the quote that closes the one at i, or
// -1. A doubled quote does not close it.
func (l *lexer) closingQuote(i int, backslashes bool) int {
	s, quote := l.sql, l.sql[i]
	for i++; ; i++ {
		from := i
		n := strings.IndexByte(s[i:], quote)
		if n < 0 {
			return -1
		}
		i += n
		if backslashes {
			run := i
			for run > from && s[run-1] == '\\' {
				run--
			}
			if (i-run)%2 == 1 {
				continue
			}
		}
		if i++; i == len(s) || s[i] != quote {
			return i
		}
	}
}

// stringEnd is closingQuote for what may be a string. It ends the text, and
// returns -1, if the string is unclosed or dialects disagree on its end.
func (l *lexer) stringEnd(i int, backslashes bool) int {
	end := l.closingQuote(i, backslashes)
	if end < 0 || l.dialect == Unknown && end != l.closingQuote(i, !backslashes) {
		l.fail(l.tok.start)
		return -1
	}
	return end
}

func (l *lexer) quotedString(i int, backslashes bool) {
	l.doubt = min(l.doubt, l.tok.start)
	for {
		end := l.stringEnd(i, backslashes)
		if end < 0 {
			return
		}
		if i = l.continuation(end); i < 0 {
			l.emitValue(literal, end)
			return
		}
	}
}

// continuation returns the index of the quote at which the string that ended
// at i goes on, or -1. PostgreSQL wants a newline between the two, MySQL not.
func (l *lexer) continuation(i int) int {
	joined := l.dialect == MySQL
	for ; ; i++ {
		switch c := l.at(i); {
		case c == '\n' || c == '\r':
			joined = true
		case c == '-' && l.at(i+1) == '-' && l.dialect == PostgreSQL:
			i = l.lineEnd(i) - 1
		case c == '\'' && joined:
			return i
		case !l.is(i, isSpace):
			return -1
		}
	}
}

// prefixedString reads E'a', B'1', X'1', N'a', U&'a' or MySQL's _binary'a', if
// the word at start:end is such a prefix.
func (l *lexer) prefixedString(start, end int) bool {
	c, single := fold(l.sql[start]), end-start == 1
	switch {
	case l.sql[end] == '&':
		if !single || c != 'u' || l.at(end+1) != '\'' {
			return false
		}
		l.quotedString(end+1, l.dialect == MySQL)
	case single && c == 'e' && l.dialect != SQLite:
		l.quotedString(end, true)
	case single && (c == 'b' || c == 'x' || c == 'n'), c == '_' && l.dialect == MySQL:
		l.quotedString(end, l.dialect == MySQL)
	case single && c == 'q' && l.dialect == Unknown:
		l.fail(start) // Oracle's q'[it's]'
	default:
		return false
	}
	return true
}

// dollarString reads the string whose opening tag is at start:body.
func (l *lexer) dollarString(start, body int) {
	l.doubt = min(l.doubt, start)
	tag := l.sql[start:body]
	// A failed comparison ends by the next dollar sign, so this is linear.
	for i := body; ; i++ {
		n := strings.IndexByte(l.sql[i:], '$')
		if n < 0 {
			l.fail(start)
			return
		}
		if i += n; !strings.HasPrefix(l.sql[i:], tag) {
			continue
		}
		if l.dialect != PostgreSQL && opensAnything(l.sql[body:i]) {
			l.fail(start)
		} else {
			l.emitValue(literal, i+len(tag))
		}
		return
	}
}

// quotedName reads what starts with a double quote, a backtick or a bracket.
func (l *lexer) quotedName(i int) {
	c, plainEnd := l.sql[i], l.skip(i+1, isPlain|isUpper)
	if l.is(plainEnd, isNamePart) {
		l.wide = true
		plainEnd = l.skip(plainEnd, isNamePart)
	}
	k, end := kindQuoted, 0
	if c == '"' && l.dialect != PostgreSQL {
		k = kindEither
	}
	switch {
	case c != '[' && l.at(plainEnd) == c && l.at(plainEnd+1) != c:
		end = plainEnd + 1
	case c == '[' && l.dialect != SQLite:
		l.emit(kindOpen, i+1)
		return
	case c == '[':
		end = i + strings.IndexByte(l.sql[i:], ']') + 1
	case k == kindEither:
		end = l.stringEnd(i, l.dialect == MySQL)
	default:
		end = l.closingQuote(i, false)
	}
	if end <= i {
		l.fail(i)
		return
	}
	if plainEnd < end-1 {
		l.wide = true
		l.doubt = min(l.doubt, i) // with its closing quote missing, it would have swallowed SQL
		if c == '`' && (l.dialect == PostgreSQL || l.dialect == Unknown) {
			l.fail(i) // an operator in PostgreSQL, so what follows may hold literals
			return
		}
	}
	l.emit(k, end)
}

// opensAnything reports whether s, read as SQL, could start a string or a
// comment that runs on past its end.
func opensAnything(s string) bool {
	return strings.ContainsAny(s, "'\"`$#") || strings.Contains(s, "/*") || strings.Contains(s, "--")
}
