; Correctly rounded square roots.
;
; A first root is corrected twice by its remainder, once a little too far and once not far enough.
; The two results are equal or neighbours, with the true root between them. It is nearer the greater
; exactly if the number exceeds their product. Nothing depends on the approximation's low bits.

define float @isagen.sqrt.f32(float %given) {
  ; A number below 2^-64 is scaled by 2^96, so that no remainder underflows.
  %tiny = fcmp olt float %given, 0x3BF0000000000000
  %up = select i1 %tiny, float 0x45F0000000000000, float 1.0
  %down = select i1 %tiny, float 0x3CF0000000000000, float 1.0
  %x = fmul float %given, %up
  %y = call float @isagen.reciprocal_root.f32(float %x)
  %root = fmul float %x, %y
  %more = fmul float %y, 0x3FE0000200000000 ; (1 + 2^-19) / 2
  %less = fmul float %y, 0x3FDFFFFC00000000 ; (1 - 2^-19) / 2
  %minus_root = fneg float %root
  %rest = call float @llvm.fma.f32(float %minus_root, float %root, float %x)
  %far = call float @llvm.fma.f32(float %rest, float %more, float %root)
  %near = call float @llvm.fma.f32(float %rest, float %less, float %root)
  %minus_far = fneg float %far
  %beyond = call float @llvm.fma.f32(float %minus_far, float %near, float %x)
  %above = fcmp ogt float %beyond, 0.0
  %rising = fcmp ogt float %rest, 0.0
  %stay = xor i1 %above, %rising
  %scaled = select i1 %stay, float %near, float %far
  %result = fmul float %scaled, %down
  ; Zeros and infinity have come to NaN, and are their own roots.
  %lost = fcmp uno float %result, %result
  %valid = fcmp oge float %given, 0.0
  %own = and i1 %lost, %valid
  %sqrt = select i1 %own, float %x, float %result
  ret float %sqrt
}

define double @isagen.sqrt.f64(double %given) {
  ; A number below 2^-800 is scaled by 2^400, so that no remainder underflows.
  %tiny = fcmp olt double %given, 0x0DF0000000000000
  %up = select i1 %tiny, double 0x58F0000000000000, double 1.0
  %down = select i1 %tiny, double 0x3370000000000000, double 1.0
  %x = fmul double %given, %up
  %y = call double @isagen.reciprocal_root.f64(double %x)
  %rough = fmul double %x, %y
  %half = fmul double %y, 0.5
  %minus_rough = fneg double %rough
  %error = call double @llvm.fma.f64(double %minus_rough, double %half, double 0.5)
  %root = call double @llvm.fma.f64(double %rough, double %error, double %rough)
  %slope = call double @llvm.fma.f64(double %half, double %error, double %half)
  %more = call double @llvm.fma.f64(double %slope, double 0x3E10000000000000, double %slope) ; 2^-30
  %less = call double @llvm.fma.f64(double %slope, double 0xBE10000000000000, double %slope)
  %minus_root = fneg double %root
  %rest = call double @llvm.fma.f64(double %minus_root, double %root, double %x)
  %far = call double @llvm.fma.f64(double %rest, double %more, double %root)
  %near = call double @llvm.fma.f64(double %rest, double %less, double %root)
  %minus_far = fneg double %far
  %beyond = call double @llvm.fma.f64(double %minus_far, double %near, double %x)
  %above = fcmp ogt double %beyond, 0.0
  %rising = fcmp ogt double %rest, 0.0
  %stay = xor i1 %above, %rising
  %scaled = select i1 %stay, double %near, double %far
  %result = fmul double %scaled, %down
  ; Zeros and infinity have come to NaN, and are their own roots.
  %lost = fcmp uno double %result, %result
  %valid = fcmp oge double %given, 0.0
  %own = and i1 %lost, %valid
  %sqrt = select i1 %own, double %given, double %result
  ret double %sqrt
}

declare float @isagen.reciprocal_root.f32(float)
declare double @isagen.reciprocal_root.f64(double)
declare float @llvm.fma.f32(float, float, float)
declare double @llvm.fma.f64(double, double, double)
