; The exponential function, to within one unit in the last place.
;
; With x = n ln 2 + r and |r| at most ln 2 / 2, it is 2^n times Taylor's series in r. ln 2 is split
; in two, and 2^n is applied in two halves so that neither leaves the range.

define float @isagen.exp.f32(float %given) {
  ; Past these the result is zero or infinite. A NaN passes.
  %small = fcmp olt float %given, -105.0
  %raised = select i1 %small, float -105.0, float %given
  %large = fcmp ogt float %raised, 89.0
  %x = select i1 %large, float 89.0, float %raised
  ; Adding 1.5 * 2^23 leaves the nearest integer to x / ln 2 in the low bits.
  %shifted = call float @llvm.fma.f32(float %x, float 0x3FF7154760000000, float 0x4168000000000000)
  %n = fsub float %shifted, 0x4168000000000000
  %rough = call float @llvm.fma.f32(float %n, float 0xBFE62E4300000000, float %x)
  %r = call float @llvm.fma.f32(float %n, float 0x3E205C6100000000, float %rough)
  %p7 = call float @llvm.fma.f32(float %r, float 0x3EFA01A020000000, float 0x3F2A01A020000000) ; 1 / 7!
  %p6 = call float @llvm.fma.f32(float %r, float %p7, float 0x3F56C16C20000000) ; 1 / 6!
  %p5 = call float @llvm.fma.f32(float %r, float %p6, float 0x3F81111120000000) ; 1 / 5!
  %p4 = call float @llvm.fma.f32(float %r, float %p5, float 0x3FA5555560000000) ; 1 / 4!
  %p3 = call float @llvm.fma.f32(float %r, float %p4, float 0x3FC5555560000000) ; 1 / 3!
  %p2 = call float @llvm.fma.f32(float %r, float %p3, float 0.5)
  %p1 = call float @llvm.fma.f32(float %r, float %p2, float 1.0)
  %p0 = call float @llvm.fma.f32(float %r, float %p1, float 1.0)
  %bits = bitcast float %shifted to i32
  %power = sub i32 %bits, 1262485504
  %half = ashr i32 %power, 1
  %other = sub i32 %power, %half
  %half_moved = shl i32 %half, 23
  %half_bits = add i32 %half_moved, 1065353216
  %half_scale = bitcast i32 %half_bits to float
  %other_moved = shl i32 %other, 23
  %other_bits = add i32 %other_moved, 1065353216
  %other_scale = bitcast i32 %other_bits to float
  %partly = fmul float %p0, %half_scale
  %exp = fmul float %partly, %other_scale
  ret float %exp
}

define double @isagen.exp.f64(double %given) {
  ; Past these the result is zero or infinite. A NaN passes.
  %small = fcmp olt double %given, -746.0
  %raised = select i1 %small, double -746.0, double %given
  %large = fcmp ogt double %raised, 710.0
  %x = select i1 %large, double 710.0, double %raised
  ; Adding 1.5 * 2^52 leaves the nearest integer to x / ln 2 in the low bits.
  %shifted = call double @llvm.fma.f64(double %x, double 0x3FF71547652B82FE, double 0x4338000000000000)
  %n = fsub double %shifted, 0x4338000000000000
  %rough = call double @llvm.fma.f64(double %n, double 0xBFE62E42FEFA39EF, double %x)
  %r = call double @llvm.fma.f64(double %n, double 0xBC7ABC9E3B39803F, double %rough)
  %p12 = call double @llvm.fma.f64(double %r, double 0x3DE6124613A86D09, double 0x3E21EED8EFF8D898) ; 1 / 12!
  %p11 = call double @llvm.fma.f64(double %r, double %p12, double 0x3E5AE64567F544E4) ; 1 / 11!
  %p10 = call double @llvm.fma.f64(double %r, double %p11, double 0x3E927E4FB7789F5C) ; 1 / 10!
  %p9 = call double @llvm.fma.f64(double %r, double %p10, double 0x3EC71DE3A556C734) ; 1 / 9!
  %p8 = call double @llvm.fma.f64(double %r, double %p9, double 0x3EFA01A01A01A01A) ; 1 / 8!
  %p7 = call double @llvm.fma.f64(double %r, double %p8, double 0x3F2A01A01A01A01A) ; 1 / 7!
  %p6 = call double @llvm.fma.f64(double %r, double %p7, double 0x3F56C16C16C16C17) ; 1 / 6!
  %p5 = call double @llvm.fma.f64(double %r, double %p6, double 0x3F81111111111111) ; 1 / 5!
  %p4 = call double @llvm.fma.f64(double %r, double %p5, double 0x3FA5555555555555) ; 1 / 4!
  %p3 = call double @llvm.fma.f64(double %r, double %p4, double 0x3FC5555555555555) ; 1 / 3!
  %p2 = call double @llvm.fma.f64(double %r, double %p3, double 0.5)
  %p1 = call double @llvm.fma.f64(double %r, double %p2, double 1.0)
  %p0 = call double @llvm.fma.f64(double %r, double %p1, double 1.0)
  %bits = bitcast double %shifted to i64
  %power = trunc i64 %bits to i32
  %half = ashr i32 %power, 1
  %other = sub i32 %power, %half
  %half_moved = shl i32 %half, 20
  %half_bits = add i32 %half_moved, 1072693248
  %half_low = zext i32 %half_bits to i64
  %half_high = shl i64 %half_low, 32
  %half_scale = bitcast i64 %half_high to double
  %other_moved = shl i32 %other, 20
  %other_bits = add i32 %other_moved, 1072693248
  %other_low = zext i32 %other_bits to i64
  %other_high = shl i64 %other_low, 32
  %other_scale = bitcast i64 %other_high to double
  %partly = fmul double %p0, %half_scale
  %exp = fmul double %partly, %other_scale
  ret double %exp
}

declare float @llvm.fma.f32(float, float, float)
declare double @llvm.fma.f64(double, double, double)
