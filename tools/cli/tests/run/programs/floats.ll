; The bits of the sum of 0.1 * n * n for n up to 100. Each product by 0.1 is a float's.
define i64 @main() {
entry:
  br label %loop
loop:
  %n = phi i32 [1, %entry], [%next, %loop]
  %sum = phi double [0.0, %entry], [%larger, %loop]
  %single = sitofp i32 %n to float
  %tenth = fmul float %single, 0x3FB99999A0000000
  %extended = fpext float %tenth to double
  %double = sitofp i32 %n to double
  %term = fmul double %extended, %double
  %larger = fadd double %sum, %term
  %next = add i32 %n, 1
  %more = fcmp olt double %double, 100.0
  br i1 %more, label %loop, label %done
done:
  %bits = bitcast double %larger to i64
  ret i64 %bits
}
