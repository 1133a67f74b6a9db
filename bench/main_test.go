package main

import (
	"context"
	"strings"
	"testing"

	"github.com/poolwatch/poolwatch/internal/watchtest"
)

// A benchmark of a pool that records nothing would look very good.
func TestEveryPathIsRecorded(t *testing.T) {
	for _, p := range paths {
		s, err := openOurs(null{rows: 1}, p.name)
		if err != nil {
			t.Fatal(err)
		}
		const n = 101
		if err := p.make(context.Background(), s, statements(40))(n); err != nil {
			t.Fatal(err)
		}
		snap, _ := watchtest.Snapshot(p.name)
		if got, want := watchtest.Count(snap.Queries[:]...), int64(n*max(p.events.queries, 1)); got != want {
			t.Errorf("%s: %d queries recorded, want %d", p.name, got, want)
		}
		if len(snap.Shapes) != 20 || len(snap.Sites) == 0 || !strings.Contains(snap.Sites[0].Site, "paths.go:") || len(snap.Findings) > 0 {
			t.Errorf("%s: %d shapes, sites %v, findings %v", p.name, len(snap.Shapes), snap.Sites, snap.Findings)
		}
		closeAll(s)
	}
}

func TestPrintsARowForEachPath(t *testing.T) {
	var out strings.Builder
	if err := run(&out, 0, []string{"paths"}); err != nil {
		t.Fatal(err)
	}
	for _, p := range paths {
		if !strings.Contains(out.String(), "| "+p.name+" | ") {
			t.Errorf("no row for %s in\n%s", p.name, &out)
		}
	}
	if err := run(&out, 0, []string{"pathz"}); err == nil {
		t.Error("an unknown section was accepted")
	}
}

// BenchmarkPaths runs poolwatch alone, for profiles.
func BenchmarkPaths(b *testing.B) {
	for _, p := range paths {
		b.Run(p.name, func(b *testing.B) {
			s, err := openOurs(null{rows: 1}, "bench")
			if err != nil {
				b.Fatal(err)
			}
			defer closeAll(s)
			w := p.make(context.Background(), s, statements(500))
			b.ResetTimer()
			if err := deep(callDepth, w, b.N); err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkSpans does the same with poolotel's metrics and sampled spans.
func BenchmarkSpans(b *testing.B) {
	for _, p := range paths {
		b.Run(p.name, func(b *testing.B) {
			var t trial
			defer t.end()
			if err := setUpOtel(&t, p, newTracers()); err != nil {
				b.Fatal(err)
			}
			b.ResetTimer()
			if err := deep(callDepth, t.works[1], b.N); err != nil {
				b.Fatal(err)
			}
		})
	}
}
