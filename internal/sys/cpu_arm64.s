#include "textflag.h"

// YIELD does nothing on most cores; ISB gives the short delay that PAUSE does.
TEXT ·Pause(SB), NOSPLIT, $0-0
	ISB $15
	RET

TEXT ·Own(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET
