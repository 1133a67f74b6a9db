//go:build cgo

// Package viac calls back into Go through C, for a test of the stack walk.
// Test files cannot use cgo themselves.
package viac

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <stdint.h>
extern void viacBack(uintptr_t);
static inline void viacThrough(uintptr_t handle) { viacBack(handle); }
*/
import "C"

import "runtime/cgo"

// Call runs f with C frames under it.
func Call(f func()) {
	h := cgo.NewHandle(f)
	defer h.Delete()
	C.viacThrough(C.uintptr_t(h))
}

//export viacBack
func viacBack(h C.uintptr_t) { cgo.Handle(h).Value().(func())() }
