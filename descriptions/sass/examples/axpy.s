// y[i] += a * x[i], for each i below n.
.target sm_90

.kernel axpy
.param x, 8
.param y, 8
.param a, 4
.param n, 4

i .req R0

    S2R i, SR_TID.X
    S2R R2, SR_CTAID.X
    ULDC UR4, c[0x0][0x0]               // the block's size
    IMAD i, R2, UR4, i
    ULDC.64 UR4, c[0x0][0x208]          // the descriptor of global memory
    ULDC UR6, c[0x0][n]
    ISETP.GE.U32.AND P0, PT, i, UR6, PT
@P0 EXIT
    LDC.64 R2, c[0x0][x]
    LDC.64 R4, c[0x0][y]
    IMAD.WIDE.U32 R2, i, 4, R2
    IMAD.WIDE.U32 R4, i, 4, R4
    LDG.E R6, desc[UR4][R2.64]
    LDG.E R7, desc[UR4][R4.64]
    LDC R2, c[0x0][a]
    FFMA R7, R6, R2, R7
    STG.E desc[UR4][R4.64], R7
    EXIT
