package poolotel

import (
	"sync"
	"sync/atomic"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/shape"
)

// poolCache finds a pool's attributes without a lock or an allocation.
type poolCache struct {
	server bool // see WithServerAttributes

	open atomic.Pointer[poolsByName] // replaced under mu, never changed
	mu   sync.Mutex
}

// poolsByName has an entry for each dialect of a name. A key that held both
// would be several times slower to look up than a string.
type poolsByName map[string][]*pool

func (m *poolsByName) find(name string, d shape.Dialect) *pool {
	if m == nil {
		return nil
	}
	for _, p := range (*m)[name] {
		if p.dialect == d {
			return p
		}
	}
	return nil
}

func (c *poolCache) of(p *instrument.Pool) *pool {
	name, d := p.Name(), p.Settings().Dialect
	found := c.open.Load().find(name, d)
	if found == nil {
		found = c.refresh().find(name, d)
	}
	if found == nil {
		found = newPool(name, d, c.server) // the call outlived its pool
	}
	return found
}

// refresh makes the cache hold the open pools and no others.
func (c *poolCache) refresh() *poolsByName {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, open := c.open.Load(), poolsByName{}
	for _, p := range instrument.Pools() {
		name, d := p.Name(), p.Settings().Dialect
		if open.find(name, d) != nil {
			continue
		}
		found := old.find(name, d)
		if found == nil {
			found = newPool(name, d, c.server)
		}
		open[name] = append(open[name], found)
	}
	c.open.Store(&open)
	return &open
}
