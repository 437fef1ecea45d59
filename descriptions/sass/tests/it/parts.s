// A cubin shaped as ptxas shapes it, with every code offset as a plain number.
.target sm_90
.cubin 2, 0x41, 8, 1, 0x5a04, 1
.segment 1, 5, 6, 6

.part 1, ".shstrtab", 3, 0, 0, 0, 1, 0
.part 2, ".symtab", 2, 0, 1, 1, 8, 24
    .symbol 0, 0, 0, 0, 0, 0
    .symbol 0, 0x12, 0x10, 6, 0, 0x70
    .symbol 0, 0x22, 0, 6, 0x50, 0x20
.part 3, ".nv.info", 0x70000000, 0, 2, 0, 4, 0
    .nvinfo REGCOUNT, 1, 8
.part 4, ".nv.info.k", 0x70000000, 0x40, 2, 6, 4, 0
    .nvinfo EXIT_INSTR_OFFSETS, 0x40
    .nvinfo INDIRECT_BRANCH_TARGETS, 0x10, 0, 2, 0x20, 0x40
    .nvinfo UNUSED_LOAD_BYTE_OFFSET, 0, 0x30
.part 5, ".nv.constant2.k", 1, 0x42, 0, 6, 4, 0
    .4byte 0x30, 0x20, 0x40
.part 6, ".text.k", 1, 6, 2, 1, 128, 0
    LDC R2, c[0x2][R0+0x4]
    BRX R2 -0x20
    MOV R4, 0x40
    CALL.REL.NOINC 0x50
    EXIT
    MOV R5, 0x40
    RET.REL.NODEC R4 0x0
