; Kernels whose parameters, memory and annotations decide what the cubin tells the driver.

@plain = addrspace(1) global i32 0
@managed = addrspace(1) global i64 0
@managed_one = addrspace(1) global i32 1
@bytes = internal addrspace(3) global [21 x i8] undef, align 1
@lines = internal addrspace(3) global [40 x i32] undef, align 128

define ptx_kernel void @scalars(i1 %a, i64 %b, i8 %c, i16 %d, half %e, i128 %f, float %g, ptr addrspace(1) %h) {
  ret void
}

define ptx_kernel void @aggregates(i8 %a, { i8, i64 } %b, [3 x i16] %c, ptr byval([3 x i8]) align 1 %d, ptr byval(i32) align 8 %e) {
  ret void
}

define ptx_kernel void @aligned_32(ptr %p, ptr byval([32 x i8]) align 32 %m, i8 %c) {
  ret void
}

define ptx_kernel void @aligned_64(ptr %p, ptr byval([64 x i8]) align 64 "nvvm.grid_constant" %m, i8 %c) {
  ret void
}

define ptx_kernel void @aligned_first(ptr byval([256 x i8]) align 256 %m, i8 %c) {
  ret void
}

define ptx_kernel void @block_z(ptr %p) {
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  store i32 %z, ptr %p
  ret void
}

define ptx_kernel void @shared_bytes(i8 %c) {
  store volatile i8 %c, ptr addrspace(3) @bytes
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 2)
  ret void
}

define ptx_kernel void @shared_lines(i32 %n) {
  store volatile i32 %n, ptr addrspace(3) @lines
  ret void
}

define void @annotated(i32 %n) {
  store i32 %n, ptr addrspace(1) @plain
  store i32 %n, ptr addrspace(1) @managed
  store i32 %n, ptr addrspace(1) @managed_one
  ret void
}

define void @annotated_exactly() {
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)

!nvvm.annotations = !{!0, !1, !2, !3, !4, !5}
!0 = !{ptr @annotated, !"kernel", i32 1, !"maxntidx", i32 64}
!1 = !{ptr @annotated, !"maxntidz", i32 4, !"minctasm", i32 3}
!2 = !{ptr @annotated_exactly, !"kernel", i32 1, !"reqntidy", i32 96, !"maxnreg", i32 48}
!3 = !{ptr addrspace(1) @managed, !"managed", i32 1}
!4 = !{ptr addrspace(1) @managed_one, !"managed", i32 1}
!5 = !{ptr @block_z, !"maxclusterrank", i32 2}
