package poolotel

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/internal/callsite"
	"github.com/poolwatch/poolwatch/shape"
)

func TestSeriesStayBoundedUnderAFlood(t *testing.T) {
	p := newPool(new(poolCache), poolKey{"flood", shape.PostgreSQL})
	var seen sync.Map
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for i := range 2000 {
				set := metric.NewRecordConfig(p.query(fmt.Sprint("SELECT t", i), fmt.Sprintf("%05d", i*g))[:]).Attributes()
				seen.Store(set.Encoded(attribute.DefaultEncoder()), true)
			}
		})
	}
	wg.Wait()
	n := 0
	for range seen.Range {
		n++
	}
	if n <= maxSummaries || n > maxSeries+1 {
		t.Errorf("%d series, want over %d and at most %d", n, maxSummaries, maxSeries+1)
	}
}

func TestHotSpanIsCachedAfterAFlood(t *testing.T) {
	p, stack := newPool(new(poolCache), poolKey{"flood", shape.PostgreSQL}), callsite.Capture()
	for i := range 4 * admitEvery * maxCached {
		p.span(stack, &shape.Statement{Hash: uint64(i + 1)})
	}
	hot := &shape.Statement{Shape: "SELECT ?"}
	for range 100 * admitEvery {
		p.span(stack, hot)
	}
	if n := testing.AllocsPerRun(10, func() { p.span(stack, hot) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

type noRules struct{ instrument.Rules }

func (noRules) PoolClosed() {}

func TestCacheLetsGoOfClosedPools(t *testing.T) {
	var c poolCache
	p := instrument.NewPool(t.Name(), instrument.Settings{}, func(*instrument.Pool) instrument.Rules { return noRules{} })
	first := c.of(p)
	if c.prune(); c.open[first.poolKey] != first {
		t.Error("an open pool lost its entry")
	}
	p.Close()
	if c.prune(); len(c.open) != 0 {
		t.Errorf("kept %v", c.open)
	}
	if c.of(p) == nil {
		t.Error("a call that outlives its pool has no attributes")
	}
}

func TestPoolForgetsAttributesThatNoLongerFit(t *testing.T) {
	var plain, server poolCache
	server.server = true
	p := instrument.NewPool("db:5432/before", instrument.Settings{}, func(*instrument.Pool) instrument.Rules { return noRules{} })
	defer p.Close()
	if few, more := plain.of(p).attrs, server.of(p).attrs; len(more) <= len(few) {
		t.Errorf("a second Start got %v after the first got %v", more, few)
	}
	p.Rename("after")
	if got := server.of(p).name; got != "after" {
		t.Errorf("a renamed pool is %q", got)
	}
	p.Configure(instrument.Settings{Dialect: shape.MySQL})
	if got := server.of(p).attrs; !slices.Contains(got, system(shape.MySQL)) {
		t.Errorf("a MySQL pool has %v", got)
	}
}

func TestServerIsReadOnlyFromADefaultName(t *testing.T) {
	for name, want := range map[string]string{
		"db:5432/shop":       "db.namespace=shop,server.address=db,server.port=5432",
		"[::1]:5432/shop":    "db.namespace=shop,server.address=::1,server.port=5432",
		"a:5432,b:5432/shop": "",
		"orders:read/eu":     "",
		"db:5432":            "",
		"orders":             "",
	} {
		set := attribute.NewSet(poolAttributes(name, true)[1:]...)
		if got := set.Encoded(attribute.DefaultEncoder()); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
