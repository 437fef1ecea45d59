add a0, a0, 3
addw a0, a0, 3
slt a0, a0, 3
sltu a0, a0, 3
xor a0, a0, 3
or a0, a0, 3
and a0, a0, 3
sll a0, a0, 3
srl a0, a0, 3
sra a0, a0, 3
sllw a0, a0, 3
srlw a0, a0, 3
sraw a0, a0, 3
ror a0, a0, 3
rorw a0, a0, 3
bclr a0, a0, 3
bext a0, a0, 3
binv a0, a0, 3
bset a0, a0, 3
sgt a0, a1, a2
sgtu a0, a1, a2
sext.b a0, a1
sext.h a0, a1
sext.w a0, a1
zext.b a0, a1
zext.h a0, a1
zext.w a0, a1
fgt.s a0, fa1, fa2
fge.d a0, fa1, fa2
bgt a0, a1, 8
ble a0, a1, 8
bgtu a0, a1, 8
bleu a0, a1, 8
csrw mstatus, 3
csrs mstatus, 3
csrc mstatus, 3
csrrw a0, 0x300, 3
csrrs a0, 0x300, 3
csrrc a0, 0x300, 3
lb a0, (a1)
lw a0, (a1)
ld a0, (a1)
lwu a0, (a1)
sb a0, (a1)
sw a0, (a1)
sd a0, (a1)
fld fa0, (sp)
amoadd.w.aq a0, a1, 0(a2)
lr.d a0, 0(a1)
jalr a0, a1, 4
jalr a0, (a1)
jr a0, 4
fmv.x.s a0, fa1
fmv.s.x fa0, a1
jalr x0, 0(x1)
add x10, fp, x31
fadd.s f1, f2, f31, dyn
la a0, 5
lui a0, %hi(0x12345fff)
addi a0, a1, %lo(0x12345fff)
slli a0, a0, 32
csrr a0, cycleh
addi a0, a0, 2048
lui a0, -1
c.lui sp, 1
c.lwsp zero, 0(sp)
c.addi4spn a0, sp, 0
call .La; .zero 3000; .La:
call t0, .Lb; .zero 3000; .Lb:
tail .Lc; .zero 3000; .Lc:
jump 1f, t2; .zero 3000; 1:
la a0, 1f; .zero 3000; 1:
lla a0, 1f; .zero 3000; 1:
lw a0, 1f; .zero 3000; 1:
sw a0, 1f, t0; .zero 3000; 1:
fld fa0, 1f, t0; .zero 3000; 1:
beqz a0, 1f; .zero 200; 1:
beqz a0, 1f; .zero 1000; 1:
beqz a0, 1f; .zero 5000; 1:
bne zero, a0, 1f; .zero 200; 1:
bne zero, a0, 1f; .zero 1000; 1:
bne zero, a0, 1f; .zero 5000; 1:
bnez t0, 1f; .zero 200; 1:
bnez t0, 1f; .zero 1000; 1:
bnez t0, 1f; .zero 5000; 1:
bltu a0, a1, 1f; .zero 200; 1:
bltu a0, a1, 1f; .zero 1000; 1:
bltu a0, a1, 1f; .zero 5000; 1:
bgt a0, a1, 1f; .zero 200; 1:
bgt a0, a1, 1f; .zero 1000; 1:
bgt a0, a1, 1f; .zero 5000; 1:
j 1f; .zero 200; 1:
j 1f; .zero 1000; 1:
j 1f; .zero 5000; 1:
jal 1f; .zero 200; 1:
jal 1f; .zero 1000; 1:
jal 1f; .zero 5000; 1:
1: .zero 5000; beqz a0, 1b
