// Each way to name an address.
start:	r0 = ##table + 4
	r0 = #undefined
	r0 = add(pc,##start@PCREL)
	r0 = add(pc,##table@PCREL)
	{ r0 = ##undefined; r1 = #2 }
	{ r8 = add(r9,r10); r11 = memw(r12+##undefined) }
	r0 = and(r1,##undefined)
	if (p0) r0 = ##undefined
	p0 = cmp.gtu(r0,##undefined)
	memb(r0+#0) = ##undefined
	r0 = memw(##undefined)
	r0 = memb(#undefined)
	r1:0 = memd(gp+#undefined)
	r0.h = #HI(undefined)
	r0.l = #LO(undefined)
	r0.h = #HI(0x12345678)
	.irp	kind, GOT, GOTREL, TPREL, DTPREL, IEGOT, GDGOT, LDGOT
	r0 = ##x\kind@\kind
	r0 = memw(r1+##x\kind@\kind)
	memw(##x\kind@\kind) = r0
	r0.h = #HI(x\kind@\kind)
	.pushsection .data
	.word	x\kind@\kind
	.popsection
	.endr
	{ r1:0 = CONST64(#-129); r2 = CONST32(#5) }
	r3:2 = CONST64(#-129)
	r0 = #counter@TPREL
	call	counter@GDPLT

	.data
table:	.word	start, start - table, undefined - .
	.half	undefined
	.byte	undefined
	.lcomm	small, 4, 4, 4
	.lcomm	large, 64, 8
	.type	xDTPREL, @tls_object
