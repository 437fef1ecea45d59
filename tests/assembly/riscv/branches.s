# Branches at the edges of their reach, and targets that only a linker knows.
	.globl	global
	.weak	weak
local:	call	local
global:	call	global
weak:	tail	weak
	call	undefined@plt
	j	global
	jal	undefined
	beqz	a0, undefined
	blt	a0, a1, weak

	.irp	gap, 250, 252, 254, 2040, 2044, 2046, 4088, 4090, 4092
	beqz	a0, 1f
	.space	\gap
1:	j	2f
	.space	\gap
2:	bltu	a0, a1, 3f
	.space	\gap
3:	bnez	s1, 2b
	.endr

# Each of these is in reach until the next one grows.
	beqz	a0, 1f
	.space	126
	beqz	a0, 2f
	.space	124
1:	nop
	beqz	a0, undefined
	.space	124
2:	nop
	.p2align 4
	ret
	.byte	1
	.p2align 3
	ret
