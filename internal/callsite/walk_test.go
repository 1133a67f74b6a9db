//go:build (amd64 || arm64) && gc && !purego

package callsite

import "testing"

// Without this, the other tests could pass on the fallback alone.
func TestFramePointersAreUsed(t *testing.T) {
	if _, ok := hashFrames(maxPhysical); !fastWalk || !ok {
		t.Errorf("start-up comparison passed: %v; walk reached the first frame: %v", fastWalk, ok)
	}
}
