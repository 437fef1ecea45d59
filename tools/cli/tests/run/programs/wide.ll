; The factorial of 30, in 128 bits, shifted right by 48.
define i64 @main() {
entry:
  br label %loop
loop:
  %n = phi i64 [1, %entry], [%next, %loop]
  %product = phi i128 [1, %entry], [%larger, %loop]
  %factor = zext i64 %n to i128
  %larger = mul i128 %product, %factor
  %next = add i64 %n, 1
  %more = icmp ule i64 %next, 30
  br i1 %more, label %loop, label %done
done:
  %high = lshr i128 %larger, 48
  %result = trunc i128 %high to i64
  ret i64 %result
}
