// Each relocation, on symbols of each kind.

	.globl global
	.weak weak
local:
global:
	b outside
	bl outside + 8
	bl local
	bl global
	b.ne outside
	cbz x0, weak
	tbnz w0, #1, outside
	adr x0, local
	adr x0, datum + 1
	adrp x0, local
	adrp x0, datum + 4096
	adrp x0, :pg_hi21_nc:outside
	add x0, x0, :lo12:datum + 4
	add x0, x0, #:lo12:outside
	ldrb w0, [x0, :lo12:datum]
	strh w0, [x0, :lo12:datum + 2]
	ldr s0, [x0, #:lo12:outside]
	ldr x0, [x0, :lo12:outside]
	str q0, [x0, :lo12:outside]
	prfm pldl1keep, [x0, :lo12:outside]
	ldr x0, local
	ldr d0, datum
	ldrsw x0, outside

	adrp x0, :got:outside
	ldr x0, [x0, :got_lo12:outside]
	ldr x0, [x0, :gotpage_lo15:datum]
	ldr x0, :got:global

	movz x0, #:abs_g3:outside
	movk x0, #:abs_g2_nc:outside
	movk x0, #:abs_g1_nc:outside + 8
	movk x0, #:abs_g0_nc:outside
	movz x0, #:abs_g2:datum
	movz w0, #:abs_g1:datum
	movz w0, #:abs_g0:datum
	movn x0, #:abs_g2_s:outside
	movz x0, #:abs_g1_s:outside
	movz x0, #:abs_g0_s:outside
	movz x0, #:prel_g3:outside
	movk x0, #:prel_g2_nc:outside
	movk x0, #:prel_g1_nc:outside
	movk x0, #:prel_g0_nc:outside
	movz x0, #:prel_g2:outside
	movz x0, #:prel_g1:outside
	movz x0, #:prel_g0:outside

	adrp x0, :tlsdesc:far
	ldr x1, [x0, :tlsdesc_lo12:far]
	add x0, x0, :tlsdesc_lo12:far
	.tlsdesccall far
	blr x1
	adrp x0, :gottprel:far
	ldr x0, [x0, :gottprel_lo12:far]
	ldr x0, :gottprel:far
	movz x0, #:gottprel_g1:far
	movk x0, #:gottprel_g0_nc:far

	.irp base, tprel, dtprel
	add x0, x0, :\base\()_hi12:own
	add x0, x0, :\base\()_lo12:own
	add x0, x0, :\base\()_lo12_nc:own
	.irp part, lo12, lo12_nc
	ldrb w0, [x0, :\base\()_\part:own]
	ldrh w0, [x0, :\base\()_\part:own]
	ldr w0, [x0, :\base\()_\part:own]
	ldr x0, [x0, :\base\()_\part:own]
	ldr q0, [x0, :\base\()_\part:own]
	.endr
	movz x0, #:\base\()_g2:own
	movz x0, #:\base\()_g1:own
	movz x0, #:\base\()_g0:own
	movk x0, #:\base\()_g1_nc:own
	movk x0, #:\base\()_g0_nc:own
	.endr

	.data
	.p2align 4
datum:
	.xword outside + 1, local, outside - .
	.word outside, local - ., outside@PLT - ., outside@GOTPCREL
	.hword outside, outside - .

	.section .tbss, "awT", @nobits
	.p2align 4
own:	.zero 16
