package release_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/poolwatch/poolwatch/internal/release"
)

func TestStorePublishesWhatCameBefore(t *testing.T) {
	var published atomic.Uint64
	data := make([]int, 100_000)
	go func() {
		for i := range data {
			data[i] = i + 1
			release.Store(&published, uint64(i+1))
		}
	}()
	for n := 0; n < len(data); runtime.Gosched() {
		if n = int(published.Load()); n > 0 && data[n-1] != n {
			t.Fatalf("item %d was published as %d", n, data[n-1])
		}
	}
}
