; Rounding to integral values. The rounding mode is always to nearest.

define float @isagen.floor.f32(float %x) {
  %r = call float @isagen.round_down.f32(float %x)
  ret float %r
}

define float @isagen.ceil.f32(float %x) {
  %r = call float @isagen.round_up.f32(float %x)
  ret float %r
}

define float @isagen.trunc.f32(float %x) {
  %r = call float @isagen.round_in.f32(float %x)
  ret float %r
}

define float @isagen.rint.f32(float %x) {
  %r = call float @isagen.round_even.f32(float %x)
  ret float %r
}

define float @isagen.nearbyint.f32(float %x) {
  %r = call float @isagen.round_even.f32(float %x)
  ret float %r
}

define float @isagen.roundeven.f32(float %x) {
  %r = call float @isagen.round_even.f32(float %x)
  ret float %r
}

; Ties go away from zero. Adding a whole half would take the number just below it up to 1.
define float @isagen.round.f32(float %x) {
  %half = call float @llvm.copysign.f32(float 0x3FDFFFFFE0000000, float %x)
  %moved = fadd float %x, %half
  %r = call float @isagen.round_in.f32(float %moved)
  ret float %r
}

define double @isagen.floor.f64(double %x) {
  %r = call double @isagen.round_down.f64(double %x)
  ret double %r
}

define double @isagen.ceil.f64(double %x) {
  %r = call double @isagen.round_up.f64(double %x)
  ret double %r
}

define double @isagen.trunc.f64(double %x) {
  %r = call double @isagen.round_in.f64(double %x)
  ret double %r
}

define double @isagen.rint.f64(double %x) {
  %r = call double @isagen.round_even.f64(double %x)
  ret double %r
}

define double @isagen.nearbyint.f64(double %x) {
  %r = call double @isagen.round_even.f64(double %x)
  ret double %r
}

define double @isagen.roundeven.f64(double %x) {
  %r = call double @isagen.round_even.f64(double %x)
  ret double %r
}

; Ties go away from zero. Adding a whole half would take the number just below it up to 1.
define double @isagen.round.f64(double %x) {
  %half = call double @llvm.copysign.f64(double 0x3FDFFFFFFFFFFFFF, double %x)
  %moved = fadd double %x, %half
  %r = call double @isagen.round_in.f64(double %moved)
  ret double %r
}

declare float @isagen.round_down.f32(float)
declare double @isagen.round_down.f64(double)
declare float @isagen.round_even.f32(float)
declare double @isagen.round_even.f64(double)
declare float @isagen.round_in.f32(float)
declare double @isagen.round_in.f64(double)
declare float @isagen.round_up.f32(float)
declare double @isagen.round_up.f64(double)
declare float @llvm.copysign.f32(float, float)
declare double @llvm.copysign.f64(double, double)
