// Adds up a table and doubles the sum, on examples/pdp8.isa. It halts with 86 in the accumulator.

pointer = 010                   // A pointer here is incremented before each use.

start:  cla cll
        tad before
        dca pointer
        tad length
        cia
        dca count
loop:   tad i pointer
        isz count
        jmp loop
        jms i to_twice
        sza
        hlt
        jmp start
before: .word table - 1
length: .word 4
count:  .word 0
to_twice: .word twice
table:  .word 10, 20, -7, 20

        .balign 128             // Another page is reached only through a pointer.
twice:  .word 0
        cll ral
        jmp i twice
