package poolotel

import (
	"fmt"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/poolwatch/poolwatch/instrument"
	"github.com/poolwatch/poolwatch/shape"
)

func TestSeriesStayBoundedUnderAFlood(t *testing.T) {
	p := newPool("flood", shape.PostgreSQL, false)
	var seen sync.Map
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for i := range 2000 {
				set := metric.NewRecordConfig(p.query(fmt.Sprint("SELECT t", i), fmt.Sprintf("%05d", i*g))).Attributes()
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

type noRules struct{ instrument.Rules }

func (noRules) PoolClosed() {}

func TestCacheLetsGoOfClosedPools(t *testing.T) {
	var c poolCache
	p := instrument.NewPool(t.Name(), instrument.Settings{}, func(*instrument.Pool) instrument.Rules { return noRules{} })
	first := c.of(p)
	if c.refresh(); c.of(p) != first {
		t.Error("an open pool lost its entry")
	}
	p.Close()
	c.refresh()
	if c.of(p) == nil {
		t.Error("a call that outlives its pool has no attributes")
	}
	if kept := *c.open.Load(); len(kept) != 0 {
		t.Errorf("kept %v", kept)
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
