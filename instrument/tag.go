package instrument

import "context"

// Tag is all that poolwatch keeps in a context, so that one lookup finds it.
type Tag struct {
	// Scope is the innermost scope, or nil.
	Scope *Scope
	// Allowed is the set of findings that stay silent; the rules number them.
	Allowed uint32
	// Listener, if not nil, belongs to the rules.
	Listener any
}

// TagKey is the context key of a *[Tag].
type TagKey struct{}

// TagOf returns the tag of ctx, or the zero Tag.
func TagOf(ctx context.Context) Tag {
	if t, ok := ctx.Value(TagKey{}).(*Tag); ok {
		return *t
	}
	return Tag{}
}

// Inherit fills in what t lacks from another tag, as tx.Exec does from its pin's.
func (t *Tag) Inherit(from *Tag) {
	if t.Scope == nil {
		t.Scope = from.Scope
	}
	if t.Listener == nil {
		t.Listener = from.Listener
	}
	t.Allowed |= from.Allowed
}

// Tag returns the tag that a call with this context has on the connection.
func (c *Conn) Tag(ctx context.Context) Tag {
	var tag Tag
	c.pool.readTag(ctx, &tag)
	tag.Inherit(&c.pin.Tag)
	if c.pin.TxStack != nil {
		tag.Inherit(&c.tx.Tag)
	}
	return tag
}

// SetDefaultTag sets what calls inherit whose context lacks it; nil sets none.
func (p *Pool) SetDefaultTag(t *Tag) { p.tag.Store(t) }

// readTag sets *t in place: passing a Tag about costs more than finding it.
func (p *Pool) readTag(ctx context.Context, t *Tag) {
	*t = TagOf(ctx)
	if def := p.tag.Load(); def != nil {
		t.Inherit(def)
	}
}
