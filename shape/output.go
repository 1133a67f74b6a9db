package shape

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
	p.put(p.sql, p.tok.start, p.tok.end)
}

// chunk is a size that the compiler copies without a call.
const chunk = 16

// put writes s[from:to].
func (p *parser) put(s string, from, to int) {
	if at := len(p.out); to-from <= chunk && from+chunk <= len(s) && at+chunk <= cap(p.out) {
		copy(p.out[at:at+chunk:at+chunk], s[from:from+chunk])
		p.out = p.out[:at+to-from]
		return
	}
	p.out = append(p.out, s[from:to]...)
}

func foldAll(b []byte) {
	for i, c := range b {
		b[i] = c | classes[c]&isUpper
	}
}
