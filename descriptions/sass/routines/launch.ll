; What CUDA C asks of the launch and of other threads.

define i32 @isagen.nvvm.read.ptx.sreg.tid.x() {
  %r = call i32 @isagen.thread_x()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.tid.y() {
  %r = call i32 @isagen.thread_y()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.tid.z() {
  %r = call i32 @isagen.thread_z()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ctaid.x() {
  %r = call i32 @isagen.block_x()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ctaid.y() {
  %r = call i32 @isagen.block_y()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ctaid.z() {
  %r = call i32 @isagen.block_z()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ntid.x() {
  %r = call i32 @isagen.constant.i32(i32 0)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ntid.y() {
  %r = call i32 @isagen.constant.i32(i32 4)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.ntid.z() {
  %r = call i32 @isagen.constant.i32(i32 8)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.nctaid.x() {
  %r = call i32 @isagen.constant.i32(i32 12)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.nctaid.y() {
  %r = call i32 @isagen.constant.i32(i32 16)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.nctaid.z() {
  %r = call i32 @isagen.constant.i32(i32 20)
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.laneid() {
  %r = call i32 @isagen.thread_lane()
  ret i32 %r
}

define i32 @isagen.nvvm.read.ptx.sreg.warpsize() {
  ret i32 32
}

; `__syncthreads`
define void @isagen.nvvm.barrier.cta.sync.aligned.all(i32 %number) {
  call void @isagen.barrier(i32 %number)
  ret void
}

define void @isagen.nvvm.barrier0() {
  call void @isagen.barrier(i32 0)
  ret void
}

define void @isagen.nvvm.membar.cta() {
  call void @isagen.block_fence()
  ret void
}

define void @isagen.nvvm.membar.gl() {
  call void @isagen.device_fence()
  ret void
}

define void @isagen.nvvm.membar.sys() {
  call void @isagen.fence()
  ret void
}

declare void @isagen.barrier(i32)
declare void @isagen.block_fence()
declare i32 @isagen.block_x()
declare i32 @isagen.block_y()
declare i32 @isagen.block_z()
declare i32 @isagen.constant.i32(i32)
declare void @isagen.device_fence()
declare void @isagen.fence()
declare i32 @isagen.thread_lane()
declare i32 @isagen.thread_x()
declare i32 @isagen.thread_y()
declare i32 @isagen.thread_z()
