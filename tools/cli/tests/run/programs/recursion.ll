; The twentieth Fibonacci number.
define internal i32 @fibonacci(i32 %n) {
entry:
  %small = icmp ult i32 %n, 2
  br i1 %small, label %done, label %more
more:
  %n1 = sub i32 %n, 1
  %n2 = sub i32 %n, 2
  %a = call i32 @fibonacci(i32 %n1)
  %b = call i32 @fibonacci(i32 %n2)
  %sum = add i32 %a, %b
  ret i32 %sum
done:
  ret i32 %n
}

define i64 @main() {
  %result = call i32 @fibonacci(i32 20)
  %wide = zext i32 %result to i64
  ret i64 %wide
}
