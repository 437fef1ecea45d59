; Kernels with shared memory that the launch sizes.

@sized = external addrspace(3) global [0 x i32], align 4
@fixed = internal addrspace(3) global [5 x i32] undef, align 4

define ptx_kernel void @alone(i32 %n) {
  store volatile i32 %n, ptr addrspace(3) @sized
  ret void
}

define ptx_kernel void @after_others(i32 %n) {
  store volatile i32 %n, ptr addrspace(3) @sized
  store volatile i32 %n, ptr addrspace(3) @fixed
  ret void
}
