# Data, sections, symbols, macros and conditionals.
	.macro	pair first, second=7, rest:vararg
	.byte	\first, \second
	.ifnb	\rest
	pair	\rest
	.endif
	.endm
	.macro	entry name:req
	.globl	\name\()_entry
\name\()_entry:
	.exitm
	.error	"not reached"
	.endm

	.data
	pair	1
	pair	second=3, first=2
	pair	4, 5, 6, 1 + 1
	entry	data
	.set	count, 0
	.rept	3
	.set	count, count + 2
	.if	count == 2
	.half	count
	.elseif	count > 4
	.word	count << 8 | 1
	.else
	.dword	-count
	.endif
	.endr
	.irpc	digit, 123
	.byte	'0' + \digit, ';', '#'
	.endr
text:	.ascii	"a;b#c\t\x41\101\"", "/* kept */"	/* dropped */
	.asciz	"é"
length = . - text
	.ifdef	length
	.uleb128 length, 300, later - text
	.endif
	.sleb128 -129, text - later
	.balign	8, 0xff
	.fill	2, 2, 0x1234
	.float	1.5, -0.1
	.double	1e300
	.zero	130
	.p2align 6, , 3
later:	.org	0x100, 1

	.pushsection .rodata.str1.1, "aMS", @progbits, 1
.Lname:	.string	"name"
	.popsection
	.quad	.Lname, .Lname + 2
	.section .text.shared, "axG", @progbits, shared, comdat
	.p2align 1
	.weak	shared
	.type	shared, @function
shared:	.cfi_startproc
	addi	sp, sp, -16
	.cfi_adjust_cfa_offset 16
	sd	ra, 8(sp)
	.cfi_rel_offset ra, 8
	li	a0, length
	ret
	.cfi_endproc
	.size	shared, . - shared
	.previous
	.globl	alias
	.protected alias
	.set	alias, shared
	.quad	alias
	.comm	everyone, 24, 8
	.local	mine
	.comm	mine, 5, 4
