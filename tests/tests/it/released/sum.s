# Adds up the ten words at address 1000.
        li      r1, 1000
        li      r2, 10
        mov     r3, r0
again:  ld      r4, 0(r1)
        add     r3, r3, r4
        addi    r1, r1, 2
        addi    r2, r2, -1
        bnz     r2, again
        halt
