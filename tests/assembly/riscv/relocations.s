# Each way to name an address.
start:	lla	a0, start
	lla	a0, table + 8
	la	a0, undefined
	lw	a0, undefined
	sw	a0, undefined, t0
	lui	a0, %hi(table + 4)
	addi	a0, a0, %lo(table + 4)
	sd	a1, %lo(table)(a0)
	lui	a0, %hi(0x12345876)
	addi	a0, a0, %lo(0x12345876)
1:	auipc	a0, %pcrel_hi(end)
	sh	a1, %pcrel_lo(1b)(a0)
2:	auipc	a0, %got_pcrel_hi(start)
	ld	a0, %pcrel_lo(2b)(a0)
	lui	a0, %tprel_hi(counter)
	add	a0, a0, tp, %tprel_add(counter)
	lw	a1, %tprel_lo(counter)(a0)
	sw	a1, %tprel_lo(counter)(a0)
	.option	push
	.option	pic
	.option	norvc
	la	a0, undefined
	mv	a0, a1
	.option	pop
end:	mv	a0, a1

	.data
table:	.quad	start, undefined + 1
	.word	end - start, end - table, undefined - .
	.half	end - table
