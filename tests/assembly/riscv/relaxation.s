# Linker relaxation: marked relocations, padding, and distances across code that may shrink.
	.option relax
	.text
pre:
	nop
	beq a0, a1, pre
	.p2align 3
p2:
	j p3
	.p2align 4
p3:
	nop
f:
	.cfi_startproc
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	beqz a0, .L1
	bnez a0, .L0
.L0:
	call g
	.cfi_offset ra, -8
.L1:
	beq a0, a1, .L2
	nop
.L2:
	j .L1
	jal .L1
	j ext
	j .L0
	.p2align 1
	.p2align 2
.L3:
	lui a0, %hi(v)
	addi a0, a0, %lo(v)
	lw a0, %lo(v)(a0)
	sw a0, %lo(v)(a0)
	lla a0, .L3
	lga a0, v
	la.tls.ie a0, t
	la.tls.gd a0, t
	lui a0, %tprel_hi(t)
	add a0, a0, tp, %tprel_add(t)
	lw a0, %tprel_lo(t)(a0)
.Ld:
	auipc a0, %tlsdesc_hi(t)
	ld a1, %tlsdesc_load_lo(.Ld)(a0)
	addi a0, a0, %tlsdesc_add_lo(.Ld)
	jalr t0, 0(a1), %tlsdesc_call(.Ld)
	.cfi_restore ra
	tail .L3
	.balign 8, 0
	.balign 16,, 4
	.option push
	.option norelax
	call f
	.balign 8
	lla a0, .L3
.L5:
	beq a0, a1, .L5
.L6:
	beq a0, a1, .L1
	.option norvc
	.option relax
	.balign 8
	.balign 4
	.option pop
	li a0, .L6-.L5
.Le:
	.cfi_endproc
	.size f, .Le-f
	.word .L1-.L0
	nop
	.data
v:
	.word .L1-.L0, .L0-f, .L2-.L1, .L6-.L5, p3-pre, .L3-.L2, .L1-.L0+3
	.byte .L1-.L0
	.quad .L1, .L1+2, v, f
	.uleb128 .L1-.L0, .L0-f, .Le-f+200, .L6-.L5
	.word .L1-., v-.
	.section .text.b, "ax"
x:
	.balign 8
	beq a0, a1, x
	j y
y:
	nop

# Advances of each width, with each kind of rule between them.
	.section .text.unwound, "ax"
	.p2align 1
far:
	.cfi_startproc
	.file 1 "far.c"
	.loc 1 1
	call g
	.cfi_def_cfa s0, 4000
	.cfi_offset s1, -2000
	.cfi_register s2, t0
	.cfi_escape 0x0f, 0x02, 0x72, 0x40
	.loc 1 2
	call g
	.skip 100
	.cfi_remember_state
	.cfi_escape 0x10, 0x09, 0x02, 0x72, 0x41
	.cfi_offset s3, 16
	.loc 1 3
	nop
	.cfi_undefined s4
	.loc 1 4
	call g
	.skip 300
	.cfi_restore_state
	.loc 1 5
	tail g
	.cfi_endproc

# This has no lines, since llvm-mc gives a wrong address to a row that is so far from the last.
	.section .text.long, "ax"
	.p2align 1
	.cfi_startproc
	call g
	.skip 66000
	.cfi_same_value s1
	tail g
	.cfi_endproc
