package shape

import "strings"

const (
	// tieReach bounds the bytes between the comparisons of a keyset condition.
	tieReach = 512
	// maxTies bounds the equalities of one text that are searched for them.
	maxTies = 32
)

// breaksTie reports whether the current = is ORed with a range on its column, as
// in "a > $1 OR (a = $1 AND b > $2)". That value moves on with each page.
func (p *parser) breaksTie() bool {
	if p.ties++; p.ties > maxTies {
		return false
	}
	from := max(p.tok.start-tieReach, 0)
	near, at := p.sql[from:min(p.tok.end+tieReach, len(p.sql))], p.tok.start-from
	for _, op := range [...]byte{'<', '>'} {
		column := ""
		for i := 0; ; i++ {
			n := strings.IndexByte(near[i:], op)
			if n < 0 {
				break
			}
			if i += n; column == "" {
				column = lastOperand(near[:at])
			}
			if column != "" && lastOperand(near[:i]) == column && !strings.HasPrefix(near[i:], "<>") {
				return hasOr(near[min(i, at):max(i, at)])
			}
		}
	}
	return false
}

// lastOperand returns the name that the text ends with.
func lastOperand(text string) string {
	end := len(text)
	for end > 0 && text[end-1] <= ' ' {
		end--
	}
	start := end
	for start > 0 && text[start-1] > ' ' && text[start-1] != '(' && (text[start-1] < '<' || text[start-1] > '>') {
		start--
	}
	return text[start:end]
}

func hasOr(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || r == '(' || r == ')' }) {
		if strings.EqualFold(word, "OR") {
			return true
		}
	}
	return false
}
