// Package callsite finds the line of the application that made a driver call.
//
// A stack is resolved once, by runtime.Callers, the first time it is seen.
// After that a hash of its return addresses, read by following frame pointers,
// finds it again without unwinding.
package callsite

import (
	"hash/maphash"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/poolwatch/poolwatch/internal/table"
)

const (
	// maxFrames is how many frames a Stack keeps.
	maxFrames = 64
	// maxPhysical is how many the hash covers. It is larger because the
	// compiler's wrappers have frames that runtime.Callers leaves out.
	maxPhysical = 2 * maxFrames
	// maxStacks bounds the cache. A dropped stack is resolved again when seen.
	maxStacks = 8192
)

// Stack is one call stack. It is shared and, but for its two hints, immutable.
type Stack struct {
	// ID is a well-mixed hash that identifies the stack in this process.
	ID uint64
	// Site is the first frame of the application, or zero if there is none.
	Site Frame
	// Location is Site as file:line, or empty.
	Location string
	// SQL is what the frames of database/sql say about the call.
	SQL SQLCall
	// Migration is set when a schema migration tool is among the callers.
	Migration bool
	// Prompt counts, for a QueryRow, the uses in a row that were scanned at once.
	Prompt atomic.Int32
	// Uneven counts, for a Query that has paused between rows, the uses still to be timed row by row.
	Uneven atomic.Int32

	pcs  []uintptr
	used atomic.Bool // since the last eviction
}

var (
	seed   = maphash.MakeSeed()
	stacks = table.Table[Stack]{Limit: maxStacks, Weight: func(s *Stack) int64 {
		if s.used.Swap(false) {
			return 1
		}
		return 0
	}}
)

// Capture returns the stack of its caller.
//
//go:noinline
func Capture() *Stack {
	var id uint64
	if fastWalk {
		if hash, ok := hashFrames(maxPhysical); ok {
			id = hash ^ hash>>32 // the low bits of a sum of products are poorly mixed
			if s := stacks.Get(id); s != nil && s.used.Load() {
				return s
			}
		}
	}
	return captureSlowly(id)
}

// captureSlowly is Capture for a stack that is new, or unused since the last
// eviction. An id of zero means that frame pointers could not give one.
func captureSlowly(id uint64) *Stack {
	var buf [maxFrames]uintptr
	var pcs []uintptr
	if id == 0 {
		pcs = buf[:runtime.Callers(3, buf[:])]
		id = maphash.Bytes(seed, unsafe.Slice((*byte)(unsafe.Pointer(&buf)), uintptr(len(pcs))*unsafe.Sizeof(buf[0])))
	}
	if s := stacks.Get(id); s != nil {
		if !s.used.Load() {
			s.used.Store(true)
		}
		return s
	}
	if pcs == nil {
		pcs = buf[:runtime.Callers(3, buf[:])]
	}
	return stacks.Add(id, resolve(id, slices.Clone(pcs)))
}

func resolve(id uint64, pcs []uintptr) *Stack {
	s := &Stack{ID: id, pcs: pcs}
	frames := s.all()
	start, end := sqlFrames(frames)
	s.SQL = readSQLCall(frames, start, end)
	if i := SiteIndex(frames[end:]); i >= 0 {
		s.Site = frames[end+i]
		s.Location = s.Site.Location()
	}
	s.Migration = slices.ContainsFunc(frames, migrates)
	return s
}

func (s *Stack) all() []Frame {
	frames := make([]Frame, 0, len(s.pcs))
	for it, more := runtime.CallersFrames(s.pcs), len(s.pcs) > 0; more; {
		var f runtime.Frame
		f, more = it.Next()
		frames = append(frames, Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return frames
}

// Frames returns the stack, innermost first, from the method of database/sql
// that the application called. The caller owns the slice.
func (s *Stack) Frames() []Frame {
	frames := s.all()
	if _, end := sqlFrames(frames); end > 0 {
		frames = frames[end-1:]
	}
	for len(frames) > 0 && frames[0].isPoolwatch() {
		frames = frames[1:]
	}
	if n := len(frames); n > 0 && frames[n-1].Function == "runtime.goexit" {
		frames = frames[:n-1]
	}
	return frames
}
