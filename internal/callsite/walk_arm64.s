//go:build gc && !purego

#include "textflag.h"

// func hashFrames(limit int) (hash uint64, ok bool)
//
// With no frame of its own, R29 is the caller's. The stack cannot move here.
TEXT ·hashFrames(SB), NOSPLIT|NOFRAME, $0-17
	LDP  0(g), (R1, R2) // g.stack.lo, g.stack.hi
	SUB  R1, R2
	SUB  $16, R2        // the last offset at which a frame record fits
	MOVD limit+0(FP), R3
	MOVD $0x9E3779B97F4A7C15, R4
	MOVD R29, R5
	MOVD ZR, R0

loop:
	SUB  R1, R5, R6
	CMP  R2, R6
	BHI  left
	LDP  0(R5), (R5, R7)
	MUL  R4, R0
	ADD  R7, R0
	SUB  $1, R3
	CBNZ R3, loop
	MOVD ZR, R5

left:
	MOVD R0, hash+8(FP)
	CMP  $0, R5 // a goroutine's first frame links to zero
	CSET EQ, R6
	MOVB R6, ok+16(FP)
	RET
