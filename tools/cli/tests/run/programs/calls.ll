; Ten digits go through a pointer to a function, some on the stack, and come back as one number.
@callee = global ptr @digits

define internal i64 @append(i64 %number, i8 signext %digit) {
  %wide = sext i8 %digit to i64
  %shifted = mul i64 %number, 10
  %sum = add i64 %shifted, %wide
  ret i64 %sum
}

define i64 @digits(i64 %a, i8 %b, i8 %c, i8 %d, i8 %e, i8 %f, i8 %g, i8 %h, i8 %i, i8 %j) {
  %ab = call i64 @append(i64 %a, i8 signext %b)
  %ac = call i64 @append(i64 %ab, i8 signext %c)
  %ad = call i64 @append(i64 %ac, i8 signext %d)
  %ae = call i64 @append(i64 %ad, i8 signext %e)
  %af = call i64 @append(i64 %ae, i8 signext %f)
  %ag = call i64 @append(i64 %af, i8 signext %g)
  %ah = call i64 @append(i64 %ag, i8 signext %h)
  %ai = call i64 @append(i64 %ah, i8 signext %i)
  %aj = call i64 @append(i64 %ai, i8 signext %j)
  ret i64 %aj
}

define i64 @main() {
  %f = load ptr, ptr @callee
  %number = call i64 %f(i64 9, i8 8, i8 7, i8 6, i8 5, i8 4, i8 3, i8 2, i8 1, i8 -1)
  ret i64 %number
}
