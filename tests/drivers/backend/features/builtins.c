/* Builtins that reach the machine's own state, and products that may be fused. */
#include <fenv.h>
#include <stdio.h>

#pragma clang fp contract(fast)

static __thread int own __attribute__((tls_model("initial-exec")));

/* Through a pointer, so that clang reads the mode again each time. */
static int read_mode(void) { return __builtin_flt_rounds(); }
static int (*volatile mode)(void) = read_mode;

/* The operands are small integers, so fusing changes no result. */
__attribute__((noinline)) static void fused(double a, double b, float c) {
    printf("%g %g %g %g\n", a * b + c, a * a - b, b - a * c, c * c - c);
}

int main(void) {
    static volatile double values[] = {3, -7, 0.5};
    fused(values[0], values[1], values[2]);
    printf("%g\n", __builtin_canonicalize(values[1]));
    printf("%d\n", (unsigned long)((char *)&own - (char *)__builtin_thread_pointer() + 4096) < 8192);
    printf("%d\n", mode());
#ifndef __hexagon__ /* For Hexagon, llc always gives 1, and the library has no __clear_cache. */
    static char code[64];
    __builtin___clear_cache(code, code + sizeof code);
#ifdef FE_UPWARD /* A machine without floats has one rounding mode. */
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int i = 0; i < 4; i++) fesetround(modes[i]), printf("%d\n", mode());
#endif
#endif
#ifndef __riscv /* RISC-V's library has no helpers for llc's code to call. */
    static volatile __fp16 half;
    for (int i = 0; i < 3; i++) half = (float)values[i] / 9, printf("%a\n", half * 2.0f);
#endif
    return 0;
}
