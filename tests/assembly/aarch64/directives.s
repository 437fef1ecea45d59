// The directives that compilers and hand-written code use.

	.aeabi_subsection aeabi_feature_and_bits, optional, uleb128
	.aeabi_attribute Tag_Feature_BTI, 1
	.aeabi_attribute 1, 1
	.aeabi_subsection private_notes, optional, uleb128
	.aeabi_attribute 300, 1000
	.aeabi_subsection aeabi_feature_and_bits
	.aeabi_attribute 2, 0

	.text
	.globl signed
	.type signed, %function
	.variant_pcs signed
signed:
	.cfi_startproc
	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	mov x29, sp
	.cfi_def_cfa w29, 32
	.cfi_offset w30, -24
	.cfi_offset x29, -32
	.cfi_offset b8, -16
	.cfi_offset d9, -8
	.align 4
	ldp x29, x30, [sp], #32
	.cfi_def_cfa wsp, 0
	autiasp
	.cfi_negate_ra_state
	ret
	.cfi_endproc
	.size signed, . - signed

	.arch armv8-a+crc
	crc32b w0, w1, w2
	.arch armv8.2-a+crypto+fp16
	aese v0.16b, v1.16b
	fadd h0, h1, h2
	.arch_extension dotprod
	udot v0.4s, v1.16b, v2.16b
	.cpu cortex-a53+nosimd
	crc32cx w0, w1, x2

count	.req x3
	add count, count, #1
	.unreq count
	.inst 0xd503201f

	ldr x0, =0x123456789
	ldr w1, =0x12345
	ldr x2, =outside + 8
	ldr x3, =0x123456789
	ldr x4, =0x10000
	ldr w5, =signed
	ldr w6, =-2
	b 1f
	.ltorg
1:	ldr x0, =0x987654321
	ldr x1, =first_symbol
	ldr x1, =second_symbol
	ret
	.word 1
	.dword 2
	nop
