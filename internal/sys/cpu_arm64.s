#include "textflag.h"

// YIELD does nothing on most cores; ISB gives the short delay that PAUSE does.
TEXT ·Pause(SB), NOSPLIT, $0-0
	ISB $15
	RET

TEXT ·Own(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

TEXT ·Fetch(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

TEXT ·OwnAll(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	MOVD b_len+8(FP), R1
	ADD  R0, R1
	B    test

next:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0

test:
	CMP R1, R0
	BLO next
	RET

TEXT ·Fence(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET
