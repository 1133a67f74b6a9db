package shape

import "strings"

// comment skips the comment at i and reports whether there is one.
func (l *lexer) comment(i int) bool {
	c, next := l.sql[i], l.at(i+1)
	switch {
	case c == '/' && next == '*':
		l.blockComment(i)
	case c == '-' && next == '-':
		spaced := i+2 == len(l.sql) || l.is(i+2, isSpace)
		if l.dialect == MySQL && !spaced && (l.is(i+2, isDigit) || l.at(i+2) == '?') {
			return false // 5--1 is 6; anything else was more likely meant as a comment
		}
		l.lineComment(i, i+2, spaced || l.dialect == PostgreSQL || l.dialect == SQLite)
	case c == '#' && l.dialect != PostgreSQL:
		l.lineComment(i, i+1, l.dialect == MySQL)
	case c == '/' && next == '/' && l.dialect == Unknown:
		l.lineComment(i, i+2, false)
	default:
		return false
	}
	return true
}

// lineComment skips to the end of the line. Unless the comment is certain,
// the server may read it as SQL, in which a string could start.
func (l *lexer) lineComment(start, body int, certain bool) {
	l.pos = l.lineEnd(body)
	text := strings.TrimSuffix(l.sql[body:l.pos], "\r")
	if l.dialect == Unknown && strings.Contains(text, "\r") {
		certain = false
	}
	if !certain && l.pos < len(l.sql) && opensAnything(text) {
		l.fail(start)
	}
}

func (l *lexer) lineEnd(i int) int {
	s := l.sql
	for i < len(s) && s[i] != '\n' && (s[i] != '\r' || l.dialect != PostgreSQL) {
		i++
	}
	return i
}

func (l *lexer) blockComment(start int) {
	l.firstComment = min(l.firstComment, start)
	s := l.sql
	// MySQL runs what is in /*! */, and a string there can hold the comment's end.
	runs := (l.dialect == MySQL || l.dialect == Unknown) &&
		(strings.HasPrefix(s[start:], "/*!") || strings.HasPrefix(s[start:], "/*M!"))
	for i, depth := start+2, 1; i+1 < len(s); i++ {
		switch c := s[i]; {
		case c == '*' && s[i+1] == '/':
			i++
			if depth--; depth > 0 {
				continue
			}
			if l.pos = i + 1; runs && opensAnything(s[start+2:i-1]) {
				l.fail(start)
			}
			return
		case c == '/' && s[i+1] == '*' && l.dialect == PostgreSQL:
			i++
			depth++
		case c == '/' && s[i+1] == '*' && l.dialect == Unknown:
			l.fail(start)
			return
		}
	}
	if l.pos = len(s); l.dialect != SQLite { // SQLite lets a comment run to the end
		l.fail(start)
	}
}
