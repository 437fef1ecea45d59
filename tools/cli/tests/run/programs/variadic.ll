; Ten triples come through `va_arg`, from registers and then from the stack, and are hashed.
declare void @llvm.va_start.p0(ptr)
declare void @llvm.va_copy.p0(ptr, ptr)

define i64 @hash(i32 %count, ...) {
entry:
  %first = alloca [32 x i8], align 8
  %list = alloca [32 x i8], align 8
  call void @llvm.va_start.p0(ptr %first)
  call void @llvm.va_copy.p0(ptr %list, ptr %first)
  br label %loop
loop:
  %left = phi i32 [%count, %entry], [%fewer, %loop]
  %hash = phi i64 [0, %entry], [%next, %loop]
  %word = va_arg ptr %list, i32
  %real = va_arg ptr %list, double
  %long = va_arg ptr %list, i64
  %wide = zext i32 %word to i64
  %bits = bitcast double %real to i64
  %mixed = mul i64 %hash, 1000003
  %one = add i64 %mixed, %wide
  %two = add i64 %one, %bits
  %next = add i64 %two, %long
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  ret i64 %next
}

define i64 @main() {
  %hash = call i64 (i32, ...) @hash(i32 10,
    i32 1, double 1.5, i64 8589934593,
    i32 2, double 2.5, i64 17179869186,
    i32 3, double 3.5, i64 25769803779,
    i32 4, double 4.5, i64 34359738372,
    i32 5, double 5.5, i64 42949672965,
    i32 6, double 6.5, i64 51539607558,
    i32 7, double 7.5, i64 60129542151,
    i32 8, double 8.5, i64 68719476744,
    i32 9, double 9.5, i64 77309411337,
    i32 10, double 10.5, i64 85899345930)
  ret i64 %hash
}
