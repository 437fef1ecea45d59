/* Arithmetic, comparisons, conversions and classes of each float type, on awkward values. */
#include <math.h>
#include <stdio.h>

#pragma STDC FP_CONTRACT OFF

static void print(long double x) { x == x ? printf(" %a", (double)x) : printf(" nan"); }

#define EXERCISE(name, type, suffix)                                                               \
    __attribute__((noinline)) static void name(type a, type b) {                                   \
        print(a + b), print(a - b), print(a * b), print(a / b), print(-a);                         \
        print(__builtin_fabs##suffix(a)), print(__builtin_floor##suffix(a));                       \
        print(b == b ? __builtin_copysign##suffix(a, b) : 0), print(a < b ? a : -b);               \
        printf(" %d%d%d%d%d%d%d%d", a == b, a != b, a < b, a <= b, !(a > b), !(a >= b),            \
               __builtin_islessgreater(a, b), __builtin_isunordered(a, b));                        \
        printf(" %d%d%d%d", __builtin_isnan(a), __builtin_isinf(a), __builtin_isnormal(a),         \
               __builtin_isfpclass(a, 0x138));                                                     \
        if (a > -100 && a < 3e9)                                                                   \
            printf(" %lld %u %d", (long long)a, (unsigned)(a < 0 ? -a : a), a < 100 ? (signed char)a : 0); \
        print((float)a), putchar('\n');                                                            \
    }

EXERCISE(singles, float, f)
EXERCISE(doubles, double, )
EXERCISE(longs, long double, l)

int main(void) {
    static volatile double values[] = {0.0, -0.0, 1, -2.75, 0.1, 2500000000.5, 1e30, INFINITY, -INFINITY, NAN};
    static volatile long long integers[] = {0, -1, 16777217, 0x7fffffffffffffff, -0x123456789abcdef};
    for (int i = 0; i < 100; i++) {
        singles(values[i / 10], values[i % 10]);
        doubles(values[i / 10], values[i % 10]);
        longs(values[i / 10], values[i % 10]);
    }
    for (int i = 0; i < 5; i++) {
        long long n = integers[i];
        print((float)n), print((double)n), print((long double)n), print((double)(unsigned long long)n);
        print((float)(unsigned)n), print((double)(short)n), print(__builtin_ldexp(0.3, (signed char)n));
        int exponent;
        print(__builtin_frexp(n, &exponent)), print(exponent), print(__builtin_powi(1.5, n & 7));
        putchar('\n');
    }
    return 0;
}
