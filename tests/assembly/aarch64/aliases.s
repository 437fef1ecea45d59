// The ways to write an integer instruction that no listing shows.

	add x0, x1, 16
	add x0, x1, #4096
	add w0, w1, #-1
	adds x0, sp, #-4096
	sub sp, sp, #-1, lsl #12
	add x0, x1, #4096, lsl #0
	cmp x0, #-1
	cmn w0, #0x5000
	add x0, x1, x2, lsl #0
	add x0, x1, x2, lsr 0
	add x0, sp, x2
	add sp, x1, x2, lsl #4
	add wsp, w1, w2
	add x0, sp, x2, uxtx #0
	cmp sp, x1
	cmp sp, w1, uxtw
	add fp, lr, x31
	ADD W0, W31, W1, ASR #3

	and w0, w1, #-2
	and sp, x1, #~15
	tst w0, #-0x100
	bic x0, x1, #0xff
	bics w0, w1, #1
	orn w0, w1, #0xff00ff00
	eon x0, x1, #0x5555555555555555

	mov w0, #0xffffffff
	mov w0, #0x80000000
	mov w0, #0xffff1234
	mov w0, #0xf0f0f0f0
	mov w0, #-65536
	mov x0, #0xffffffff
	mov x0, #0xffffffffffff0000
	mov x0, #0x1234 << 32
	mov sp, #0xff
	mov wsp, #-2
	movz x0, #0, lsl #16
	movn w0, #0xffff
	orr x0, xzr, #0xffff

	lsl x0, x1, #0
	lslv w0, w1, w2
	rorv x0, x1, x2
	sbfiz x0, x1, #0, #8
	ubfiz w0, w1, #0, #5
	bfi x0, x1, #0, #64
	bfc w0, #0, #4
	bfc x0, #60, #4
	sxtw x0, x1
	uxtb x0, w1
	uxtw x0, w1
	rev64 x0, x1

	cset w0, cs
	csel x0, x1, x2, cc
	ccmp x0, 3, 4, al
1:	beq 1b
	b.cs 1b
	bcc 2f
	tbz x0, #3, 1b
	tbnz x0, #63, 2f
	cbz w0, #8
	adr x0, 1b + 1
	adrp x0, #-4096
2:	ret x30
	ret x1
