//go:build cgo

package callsite_test

import (
	"testing"

	"github.com/poolwatch/poolwatch/internal/callsite/viac"
)

func TestAgreesThroughC(t *testing.T) {
	f := func() { agree(t) }
	viac.Call(f)
	viac.Call(f)
	viac.Call(func() { viac.Call(f) })
}
