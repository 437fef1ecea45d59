# Prints the primes below 100, found with a sieve.

        .equ    LIMIT, 100

        li      s0, 2                   # the candidate
        la      s1, crossed
        li      s2, LIMIT
next:   add     t0, s1, s0
        lbu     t0, 0(t0)
        bnez    t0, skip
        mv      a0, s0
        call    print
        mv      t0, s0
1:      add     t1, s1, t0
        sb      s2, 0(t1)
        add     t0, t0, s0
        blt     t0, s2, 1b
skip:   addi    s0, s0, 1
        blt     s0, s2, next
        li      a0, 0
        li      a7, 93                  # exit
        ecall

# Writes a0, which is below 100, on a line of its own.
print:  li      t0, 0                   # tens
        li      t1, 10
1:      blt     a0, t1, 2f
        sub     a0, a0, t1
        addi    t0, t0, 1
        j       1b
2:      la      a1, line
        seqz    t1, t0
        addi    t0, t0, 0x30
        sb      t0, 0(a1)
        addi    a0, a0, 0x30
        sb      a0, 1(a1)
        add     a1, a1, t1              # no leading zero
        li      a2, 3
        sub     a2, a2, t1
        li      a0, 1
        li      a7, 64                  # write
        ecall
        ret

        .data
line:   .ascii  "00\n"
crossed:
        .zero   LIMIT
