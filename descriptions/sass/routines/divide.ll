; Correctly rounded division of floats.
;
; A first quotient is corrected twice by its remainder: with a reciprocal that is surely too large,
; and with one that is surely too small. The true quotient lies between the two sums, so if they
; round alike, it rounds so too. That holds whatever the low bits of the hardware's reciprocal are.
; The slow path takes near ties, the ends of the range, zeros, infinities and NaNs.

define float @isagen.fdiv.f32(float %a, float %b) {
  %r = call float @isagen.reciprocal.f32(float %b)
  %q = fmul float %a, %r
  %minus_b = fneg float %b
  %rest = call float @llvm.fma.f32(float %minus_b, float %q, float %a)
  %more = fmul float %r, 0x3FF0000100000000 ; 1 + 2^-20
  %less = fmul float %r, 0x3FEFFFFE00000000 ; 1 - 2^-20
  %first = call float @llvm.fma.f32(float %rest, float %more, float %q)
  %second = call float @llvm.fma.f32(float %rest, float %less, float %q)
  ; From 2^-100 up, the remainder does not underflow.
  %size = call float @llvm.fabs.f32(float %a)
  %large = fcmp oge float %size, 0x39B0000000000000
  ; Where singles flush, 2^-126 may have been rounded up from what should become zero.
  %result_size = call float @llvm.fabs.f32(float %first)
  %above_least = fcmp ogt float %result_size, 0x3810000000000000
  %agree = fcmp oeq float %first, %second
  %normal = and i1 %large, %above_least
  %sure = and i1 %agree, %normal
  br i1 %sure, label %done, label %slow

  ; In doubles, the quotient is exact if it can be, and otherwise further from a tie than it is off.
slow:
  %x = fpext float %a to double
  %y = fpext float %b to double
  %minus_y = fneg double %y
  %r0 = call double @isagen.reciprocal.f64(double %y)
  %e0 = call double @llvm.fma.f64(double %minus_y, double %r0, double 1.0)
  %r1 = call double @llvm.fma.f64(double %r0, double %e0, double %r0)
  %q0 = fmul double %x, %r1
  %e1 = call double @llvm.fma.f64(double %minus_y, double %q0, double %x)
  %q1 = call double @llvm.fma.f64(double %e1, double %r1, double %q0)
  %special = fmul double %x, %r0
  %ordinary = fcmp one double %q1, 0.0
  %wide = select i1 %ordinary, double %q1, double %special
  %narrow = fptrunc double %wide to float
  br label %done

done:
  %quotient = phi float [ %first, %0 ], [ %narrow, %slow ]
  ret float %quotient
}

define double @isagen.fdiv.f64(double %a, double %b) {
  %minus_b = fneg double %b
  %r0 = call double @isagen.reciprocal.f64(double %b)
  %e0 = call double @llvm.fma.f64(double %minus_b, double %r0, double 1.0)
  %e1 = call double @llvm.fma.f64(double %e0, double %e0, double %e0)
  %r = call double @llvm.fma.f64(double %r0, double %e1, double %r0)
  %q = fmul double %a, %r
  %rest = call double @llvm.fma.f64(double %minus_b, double %q, double %a)
  %more = call double @llvm.fma.f64(double %r, double 0x3D70000000000000, double %r) ; 2^-40
  %less = call double @llvm.fma.f64(double %r, double 0xBD70000000000000, double %r)
  %first = call double @llvm.fma.f64(double %rest, double %more, double %q)
  %second = call double @llvm.fma.f64(double %rest, double %less, double %q)
  %size_a = call double @llvm.fabs.f64(double %a)
  %large = fcmp oge double %size_a, 0x03F0000000000000 ; 2^-960
  %nonzero = fcmp one double %first, 0.0
  %agree = fcmp oeq double %first, %second
  %normal = and i1 %large, %nonzero
  %sure = and i1 %agree, %normal
  br i1 %sure, label %done, label %slow

slow:
  %whole_a = bitcast double %a to i64
  %whole_b = bitcast double %b to i64
  %bits_a = and i64 %whole_a, 9223372036854775807
  %bits_b = and i64 %whole_b, 9223372036854775807
  %size_b = call double @llvm.fabs.f64(double %b)
  ; With a zero, an infinity or a NaN, a product gives the result.
  %b_zero = fcmp oeq double %size_b, 0.0
  %b_infinite = fcmp oeq double %size_b, 0x7FF0000000000000
  %unless_zero = select i1 %b_infinite, double 0.0, double %size_b
  %factor = select i1 %b_zero, double 0x7FF0000000000000, double %unless_zero
  %special = fmul double %size_a, %factor
  %twice_a = fadd double %size_a, %size_a
  %twice_b = fadd double %size_b, %size_b
  %a_ordinary = fcmp ogt double %twice_a, %size_a
  %b_ordinary = fcmp ogt double %twice_b, %size_b
  %ordinary = and i1 %a_ordinary, %b_ordinary
  br i1 %ordinary, label %unpack, label %signed

  ; Long division. The quotient's size is (digits + left / (2 * divisor)) * 2^(place - 1074).
unpack:
  %top_a = lshr i64 %bits_a, 52
  %top_b = lshr i64 %bits_b, 52
  %field_a = trunc i64 %top_a to i32
  %field_b = trunc i64 %top_b to i32
  %most_a = call i32 @llvm.umax.i32(i32 %field_a, i32 1)
  %most_b = call i32 @llvm.umax.i32(i32 %field_b, i32 1)
  %exponent_a = add i32 %most_a, -1
  %exponent_b = add i32 %most_b, -1
  %long_a = zext i32 %exponent_a to i64
  %long_b = zext i32 %exponent_b to i64
  %scale_a = shl i64 %long_a, 52
  %scale_b = shl i64 %long_b, 52
  %dividend = sub i64 %bits_a, %scale_a
  %short = sub i64 %bits_b, %scale_b
  %zeros = call i64 @llvm.ctlz.i64(i64 %short, i1 true)
  %zeros32 = trunc i64 %zeros to i32
  %shift32 = add i32 %zeros32, -11
  %shift = zext i32 %shift32 to i64
  %divisor = shl i64 %short, %shift
  %apart = sub i32 %exponent_a, %exponent_b
  %moved = add i32 %apart, %zeros32
  %start = add i32 %moved, 1064
  %vanishes = icmp slt i32 %start, 0
  br i1 %vanishes, label %signed, label %test

test:
  %digits = phi i64 [ 0, %unpack ], [ %next_digits, %step ]
  %left = phi i64 [ %dividend, %unpack ], [ %next_left, %step ]
  %place = phi i32 [ %start, %unpack ], [ %next_place, %step ]
  %few = icmp ult i64 %digits, 4503599627370496
  %room = icmp sgt i32 %place, 0
  %continue = and i1 %few, %room
  br i1 %continue, label %step, label %round

step:
  %fits = icmp uge i64 %left, %divisor
  %taken = select i1 %fits, i64 %divisor, i64 0
  %kept = sub i64 %left, %taken
  %next_left = shl i64 %kept, 1
  %digit = zext i1 %fits to i64
  %doubled = shl i64 %digits, 1
  %next_digits = add i64 %doubled, %digit
  %next_place = add i32 %place, -1
  br label %test

round:
  %odd = and i64 %digits, 1
  %tipped = add i64 %left, %odd
  %up = icmp ugt i64 %tipped, %divisor
  %carry = zext i1 %up to i64
  %long_place = zext i32 %place to i64
  %exponent = shl i64 %long_place, 52
  %truncated = add i64 %exponent, %digits
  %rounded = add i64 %truncated, %carry
  %bounded = call i64 @llvm.umin.i64(i64 %rounded, i64 9218868437227405312)
  %exact = bitcast i64 %bounded to double
  br label %signed

signed:
  %size = phi double [ %special, %slow ], [ 0.0, %unpack ], [ %exact, %round ]
  %signs = xor i64 %whole_a, %whole_b
  %sign = bitcast i64 %signs to double
  %late = call double @llvm.copysign.f64(double %size, double %sign)
  br label %done

done:
  %quotient = phi double [ %first, %0 ], [ %late, %signed ]
  ret double %quotient
}

declare float @isagen.reciprocal.f32(float)
declare double @isagen.reciprocal.f64(double)
declare double @llvm.copysign.f64(double, double)
declare i64 @llvm.ctlz.i64(i64, i1)
declare float @llvm.fabs.f32(float)
declare double @llvm.fabs.f64(double)
declare float @llvm.fma.f32(float, float, float)
declare double @llvm.fma.f64(double, double, double)
declare i32 @llvm.umax.i32(i32, i32)
declare i64 @llvm.umin.i64(i64, i64)
