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
vsetvli a0, a1, e32
vsetvli a0, a1, e8, m2
vsetvli a0, zero, e16, mf2, ta
vsetvli a0, a1, e64, m8, tu, ma
vsetivli a0, 31, e32, m1, ta, mu
vsetivli a0, 32, e32, m1, ta, mu
vsetvli a0, a1, 0x7ff
vmsge.vv v1, v2, v3
vmsgeu.vv v1, v2, v3, v0.t
vmsgt.vv v1, v2, v3
vmsgtu.vv v1, v2, v3
vmslt.vi v1, v2, 16
vmsltu.vi v1, v2, 0
vmsltu.vi v1, v2, 5, v0.t
vmsge.vi v1, v2, -15
vmsgeu.vi v1, v2, 0
vmsge.vx v1, v2, a0
vmsgeu.vx v1, v2, a0, v0.t
vmsge.vx v0, v2, a0, v0.t, v3
vmsge.vx v1, v2, a0, v0.t, v3
vmfgt.vv v1, v2, v3
vmfge.vv v1, v2, v3, v0.t
vl1r.v v1, (a0)
vl2r.v v2, (a0)
vl2r.v v3, (a0)
vle8.v v1, 0(a0)
vle1.v v1, (a0)
vse1.v v1, (a0)
vpopc.m a0, v1
vmandnot.mm v1, v2, v3
vmornot.mm v1, v2, v3
vfredsum.vs v1, v2, v3
vfwredsum.vs v1, v2, v3
fli.s fa0, 1.0
fli.s fa0, 0.5
fli.d fa0, min
fli.d fa0, 1.52587890625e-05
fli.h fa0, inf
fli.s fa0, nan
fli.s fa0, 0.3
flh fa0, (a0)
fgt.h a0, fa0, fa1
fgtq.s a0, fa0, fa1
fgeq.d a0, fa0, fa1
cbo.zero 0(a0)
prefetch.r 32(a0)
prefetch.w 33(a0)
hlv.w a0, 0(a1)
