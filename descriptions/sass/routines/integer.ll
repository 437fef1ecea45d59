; Division of integers. Each estimate is made a little small, so that no remainder is negative.

define i32 @isagen.udiv.i32(i32 %n, i32 %d) {
  %real = uitofp i32 %d to float
  %r = call float @isagen.reciprocal.f32(float %real)
  %scaled = fmul float %r, 0x41EFFFFE00000000 ; 2^32 (1 - 2^-20)
  %rough = fptoui float %scaled to i32
  ; One step of Newton's method leaves 2^32 / d short by less than 2.
  %minus_d = sub i32 0, %d
  %error = mul i32 %minus_d, %rough
  %step = call i32 @isagen.umulh.i32(i32 %rough, i32 %error)
  %inverse = add i32 %rough, %step
  %q0 = call i32 @isagen.umulh.i32(i32 %n, i32 %inverse)
  %taken = mul i32 %q0, %minus_d
  %rest0 = add i32 %n, %taken
  %again = icmp uge i32 %rest0, %d
  %fewer = sub i32 %rest0, %d
  %rest1 = select i1 %again, i32 %fewer, i32 %rest0
  %twice = icmp uge i32 %rest1, %d
  %one = zext i1 %again to i32
  %two = zext i1 %twice to i32
  %q1 = add i32 %q0, %one
  %q = add i32 %q1, %two
  ret i32 %q
}

; Two rounds, each of which finds some 36 bits of the quotient.
define i64 @isagen.udiv.i64(i64 %n, i64 %d) {
  %real = uitofp i64 %d to double
  %minus_real = fneg double %real
  %r0 = call double @isagen.reciprocal.f64(double %real)
  %error = call double @llvm.fma.f64(double %minus_real, double %r0, double 1.0)
  %r1 = call double @llvm.fma.f64(double %r0, double %error, double %r0)
  %r = call double @llvm.fma.f64(double %r1, double 0xBD70000000000000, double %r1) ; -2^-40
  %minus_d = sub i64 0, %d
  %x0 = uitofp i64 %n to double
  %y0 = fmul double %x0, %r
  %q0 = fptoui double %y0 to i64
  %taken0 = mul i64 %q0, %minus_d
  %rest0 = add i64 %n, %taken0
  %x1 = uitofp i64 %rest0 to double
  %y1 = fmul double %x1, %r
  %q1 = fptoui double %y1 to i64
  %taken1 = mul i64 %q1, %minus_d
  %rest1 = add i64 %rest0, %taken1
  %again = icmp uge i64 %rest1, %d
  %one = zext i1 %again to i64
  %both = add i64 %q0, %q1
  %q = add i64 %both, %one
  ret i64 %q
}

define i32 @isagen.sdiv.i32(i32 %n, i32 %d) {
  %size_n = call i32 @llvm.abs.i32(i32 %n, i1 false)
  %size_d = call i32 @llvm.abs.i32(i32 %d, i1 false)
  %size = udiv i32 %size_n, %size_d
  %signs = xor i32 %n, %d
  %negative = icmp slt i32 %signs, 0
  %minus = sub i32 0, %size
  %q = select i1 %negative, i32 %minus, i32 %size
  ret i32 %q
}

define i32 @isagen.urem.i32(i32 %n, i32 %d) {
  %q = udiv i32 %n, %d
  %taken = mul i32 %q, %d
  %rest = sub i32 %n, %taken
  ret i32 %rest
}

define i32 @isagen.srem.i32(i32 %n, i32 %d) {
  %q = sdiv i32 %n, %d
  %taken = mul i32 %q, %d
  %rest = sub i32 %n, %taken
  ret i32 %rest
}

define i64 @isagen.sdiv.i64(i64 %n, i64 %d) {
  %size_n = call i64 @llvm.abs.i64(i64 %n, i1 false)
  %size_d = call i64 @llvm.abs.i64(i64 %d, i1 false)
  %size = udiv i64 %size_n, %size_d
  %signs = xor i64 %n, %d
  %negative = icmp slt i64 %signs, 0
  %minus = sub i64 0, %size
  %q = select i1 %negative, i64 %minus, i64 %size
  ret i64 %q
}

define i64 @isagen.urem.i64(i64 %n, i64 %d) {
  %q = udiv i64 %n, %d
  %taken = mul i64 %q, %d
  %rest = sub i64 %n, %taken
  ret i64 %rest
}

define i64 @isagen.srem.i64(i64 %n, i64 %d) {
  %q = sdiv i64 %n, %d
  %taken = mul i64 %q, %d
  %rest = sub i64 %n, %taken
  ret i64 %rest
}

declare float @isagen.reciprocal.f32(float)
declare double @isagen.reciprocal.f64(double)
declare i32 @isagen.umulh.i32(i32, i32)
declare i32 @llvm.abs.i32(i32, i1)
declare i64 @llvm.abs.i64(i64, i1)
declare double @llvm.fma.f64(double, double, double)
