// Branches at the edges of their reach, targets that only a linker knows, and padding.
	.globl	global
local:	call	local
global:	call	global
	jump	local@PLT
	call	##undefined
	if (p0) jump undefined
	if (p0) call global
	loop0(undefined,#3)
	{ r0 = r1; jump undefined }
	if (p0) jump #undefined
	if (p0) jump #undefined
	loop0(#undefined,#3)
	{ r0 = r1; jump #undefined }
	{ if (p0) jump undefined; if (p1) jump #undefined }

	.irp	gap, 244, 248, 252, 1012, 1016, 1020, 65524, 65528, 65532
	loop0(1f,#3)
	.fill	\gap / 4, 4, 0x7f00c000
1:	{ p0 = cmp.eq(r0,#1); if (p0.new) jump:nt 2f }
	.fill	\gap / 4, 4, 0x7f00c000
2:	{ r8 = add(r9,r10); if (p1) jump 3f }
	.fill	\gap / 4, 4, 0x7f00c000
3:	if (!p1) jump 2b
	.endr

	.p2align 4
	r8 = #1
after:	.p2align 4
	jumpr	r31
	.p2align 5
	{ r8 = add(r8,r9) }:endloop0
	.falign
	{ r9 = #1; if (p0) jump after }
	.p2align 4
	trap0(#1)
	.p2align 4
	nop
