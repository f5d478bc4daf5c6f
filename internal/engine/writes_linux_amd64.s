#include "textflag.h"

// checkedWrite is write(2), in C's calling convention, except that it exits on one of fatalErrors.
// It is not a Go callback, because the engine also writes from its signal handlers.
TEXT checkedWrite<>(SB), NOSPLIT|NOFRAME, $0-0
	PUSHQ	BX // aligns the stack
	MOVQ	·libcWrite(SB), AX
	CALL	AX
	MOVQ	AX, BX
	TESTQ	AX, AX
	JGE	done

	MOVQ	·libcErrno(SB), AX
	CALL	AX
	MOVBQZX	(AX), AX
	LEAQ	·fatalErrors(SB), CX
	CMPB	(CX)(AX*1), $0
	JEQ	done

	MOVQ	·exitStatus(SB), DI
	MOVQ	·libcExit(SB), AX
	CALL	AX

done:
	MOVQ	BX, AX
	POPQ	BX
	RET

GLOBL	·checkedWriteAddress(SB), RODATA, $8
DATA	·checkedWriteAddress(SB)/8, $checkedWrite<>(SB)
