// Prints what Zfa's instructions give and raise. Without Zfa, the C library and plain C give the
// results that the extension's text asks for.
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#pragma STDC FENV_ACCESS ON

static const double EDGES[] = {
    0, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 3, 1e-40, 5e-324, 8388607.5, 8388608, 2147483647, 2147483647.5,
    2147483648, 2147483649, 4294967296, 4294967297.5, 4503599627370495.5, 0x1.0000000000001p60,
    0x1.0000000000001p83, 0x1.0000000000001p84, 1e30, 1e300, INFINITY, NAN, __builtin_nans(""),
};
enum { COUNT = 2 * sizeof EDGES / sizeof *EDGES };

#ifdef __riscv_zfa
#define UNARY(op, suffix, plain) __asm__ volatile(op suffix " %0, %1" : "=f"(r) : "f"(a))
#define BINARY(op, suffix, class, r, plain) \
    __asm__ volatile(op suffix " %0, %1, %2" : "=" class(r) : "f"(a), "f"(b))
#else
#define UNARY(op, suffix, plain) r = plain
#define BINARY(op, suffix, class, r, plain) r = plain
#endif

static void show(const char *name, const void *value, size_t size) {
    int raised = fetestexcept(FE_ALL_EXCEPT);
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    printf("%s %llx %x\n", name, (unsigned long long)bits, raised);
    feclearexcept(FE_ALL_EXCEPT);
}

// The sum of a NaN and anything is the canonical NaN, and is invalid only for a signalling one.
#define FORMAT(type, suffix, f) \
    static void unary_##type(type a) { \
        type r; \
        UNARY("fround", suffix, isnan(a) ? a + a : nearbyint##f(a)); \
        show("fround" suffix, &r, sizeof r); \
        UNARY("froundnx", suffix, isnan(a) ? a + a : rint##f(a)); \
        show("froundnx" suffix, &r, sizeof r); \
    } \
    static void binary_##type(type a, type b) { \
        type r; \
        long holds; \
        BINARY("fminm", suffix, "f", r, isnan(a) || isnan(b) ? a + b : fmin##f(a, b)); \
        show("fminm" suffix, &r, sizeof r); \
        BINARY("fmaxm", suffix, "f", r, isnan(a) || isnan(b) ? a + b : fmax##f(a, b)); \
        show("fmaxm" suffix, &r, sizeof r); \
        BINARY("fltq", suffix, "r", holds, isless(a, b)); \
        show("fltq" suffix, &holds, sizeof holds); \
        BINARY("fleq", suffix, "r", holds, islessequal(a, b)); \
        show("fleq" suffix, &holds, sizeof holds); \
    }

FORMAT(float, ".s", f)
FORMAT(double, ".d", )

static void modular(double a) {
    long r;
#ifdef __riscv_zfa
    __asm__ volatile("fcvtmod.w.d %0, %1, rtz" : "=r"(r) : "f"(a));
#else
    r = isfinite(a) ? (int32_t)(int64_t)fmod(a, 0x1p32) : 0;
    feclearexcept(FE_ALL_EXCEPT);
    long clamped;
    __asm__ volatile("fcvt.w.d %0, %1, rtz" : "=r"(clamped) : "f"(a));
#endif
    show("fcvtmod.w.d", &r, sizeof r);
}

// With Zfa, the compiler loads each of these with `fli`.
#define CONSTANT(type, value) { \
    type r; \
    __asm__ volatile("" : "=f"(r) : "0"((type)(value))); \
    show("fli", &r, sizeof r); \
}
#define FOUR(a, b, c, d) \
    CONSTANT(float, a) CONSTANT(float, b) CONSTANT(float, c) CONSTANT(float, d) \
    CONSTANT(double, a) CONSTANT(double, b) CONSTANT(double, c) CONSTANT(double, d)

static void constants(void) {
    CONSTANT(float, 0x1p-126) CONSTANT(double, 0x1p-1022)
    FOUR(-1, 0, 0x1p-16, 0x1p-15) FOUR(0x1p-8, 0x1p-7, 0.0625, 0.125)
    FOUR(0.25, 0.3125, 0.375, 0.4375) FOUR(0.5, 0.625, 0.75, 0.875)
    FOUR(1, 1.25, 1.5, 1.75) FOUR(2, 2.5, 3, 4)
    FOUR(8, 16, 128, 256) FOUR(0x1p15, 0x1p16, INFINITY, NAN)
}

int main(void) {
    double doubles[COUNT];
    float singles[COUNT];
    for (int i = 0; i < COUNT; i++) {
        doubles[i] = i % 2 ? -EDGES[i / 2] : EDGES[i / 2];
        singles[i] = i < COUNT - 2 ? (float)doubles[i] : __builtin_nansf("");
    }
    feclearexcept(FE_ALL_EXCEPT);
    constants();
    for (int i = 0; i < COUNT; i++) {
        modular(doubles[i]);
        for (int j = 0; j < COUNT; j++) {
            binary_float(singles[i], singles[j]);
            binary_double(doubles[i], doubles[j]);
        }
    }
    const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    for (int mode = 0; mode < 4; mode++) {
        fesetround(modes[mode]);
        for (int i = 0; i < COUNT; i++) {
            unary_float(singles[i]);
            unary_double(doubles[i]);
        }
    }
}
