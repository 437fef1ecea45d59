; A little of everything that the back end reads.
%pair = type { i8, [3 x i16], double }

@table = internal constant [2 x ptr] [ptr @sum, ptr getelementptr (i8, ptr @text, i32 2)], align 8
@text = private constant [4 x i8] c"a\22\0A\00"
@one = global %pair { i8 -1, [3 x i16] zeroinitializer, double 1.5 }
@counter = thread_local global i32 0

declare i32 @printf(ptr, ...)
declare i128 @llvm.ctlz.i128(i128, i1)
declare { i16, i1 } @llvm.sadd.with.overflow.i16(i16, i16)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
declare void @llvm.va_start(ptr)

define i32 @sum(ptr %p, i32 signext %n) #0 {
entry:
  %none = icmp slt i32 %n, 1
  br i1 %none, label %done, label %loop, !prof !1

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds %pair, ptr %p, i32 %i, i32 1, i32 2
  %item = load i16, ptr %at, align 2
  %wide = sext i16 %item to i32
  %more = add nsw i32 %total, %wide
  %next = add i32 %i, 1
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %done

done:
  %result = phi i32 [ undef, %entry ], [ %more, %loop ]
  ret i32 %result
}

define { i16, i1 } @mixed(i128 %x, float %f, i8 zeroext %c, ...) {
  %1 = alloca %pair, align 8
  %2 = alloca i8, i8 %c
  call void @llvm.va_start(ptr %2)
  call void @llvm.memcpy.p0.p0.i32(ptr align 8 %1, ptr align 8 @one, i32 16, i1 false)
  %3 = call i128 @llvm.ctlz.i128(i128 %x, i1 false)
  %4 = udiv i128 %x, %3
  %5 = trunc i128 %4 to i16
  %6 = atomicrmw add ptr @counter, i32 1 seq_cst
  switch i8 %c, label %9 [
    i8 0, label %7
    i8 2, label %9
    i8 3, label %7
    i8 5, label %7
  ]

7:
  %8 = tail call i32 (ptr, ...) @printf(ptr @text, double 0x3FB999999999999A, i64 -1)
  unreachable

9:
  %10 = fptosi float %f to i16
  %11 = fcmp ult float %f, 2.0
  %12 = select i1 %11, i16 %10, i16 7
  %13 = call { i16, i1 } @llvm.sadd.with.overflow.i16(i16 %5, i16 %12)
  %14 = insertvalue { i16, i1 } %13, i1 %11, 1
  ret { i16, i1 } %14
}

attributes #0 = { nounwind "frame-pointer"="none" }

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"branch_weights", i32 1, i32 20}
