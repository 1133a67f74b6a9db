package shape

import "strings"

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
	if t.end-t.start == 1 && p.sql[t.start] == '=' { // by far the most common
		p.space(kindOperator)
		p.out = append(p.out, '=')
		if p.top.condition {
			p.compare(compareEqual)
		}
		return
	}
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
