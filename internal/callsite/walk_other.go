//go:build !(amd64 || arm64) || !gc || purego

package callsite

const fastWalk = false

func hashFrames(int) (hash uint64, ok bool) { return 0, false }
