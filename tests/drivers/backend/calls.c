/* Every way to pass a value. With -DCALLER it is one side of the calls, and with -DCALLEE the other. */
#include <stdarg.h>
#include <stdio.h>

typedef struct { char a[3]; } tiny;
typedef struct { float f; int i; } mixed;
typedef struct { double x, y; } point;
typedef struct { long long a, b; } two;
typedef struct { int a[21]; } large;

long long spread(int, long long, signed char, long long, unsigned short, long long, _Bool, unsigned, int, long long, short);
double reals(float, double, double, double, float, double, double, double, double, float, int, double, long double);
long double crossing(long, long, long, long, long, long, long, long double, int, long double);
large aggregates(tiny, mixed, point, two, large, int, two, point);
mixed make_mixed(int);
point make_point(double);
two make_two(long long);
tiny make_tiny(char);
unsigned char narrow(int);
_Complex double complex_product(_Complex double, _Complex float);
double variadic(const char *kinds, ...);
double late_variadic(long, long, long, long, long, long, long, long, long, const char *kinds, ...);
int apply(int (*)(int, int, int), int, int, int);

#ifdef CALLEE
long long spread(int a, long long b, signed char c, long long d, unsigned short e, long long f, _Bool g,
                 unsigned h, int i, long long j, short k) {
    return a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f + 17 * g + 19LL * h + 23 * i + 29 * j + 31 * k;
}
double reals(float a, double b, double c, double d, float e, double f, double g, double h, double i, float j,
             int k, double l, long double m) {
    return a + 2 * b + 4 * c + 8 * d + 16 * e + 32 * f + 64 * g + 128 * h + 256 * i + 512 * j + k - l + m;
}
long double crossing(long a, long b, long c, long d, long e, long f, long g, long double x, int h, long double y) {
    return (a + b + c + d + e + f + g + h) * x - y;
}
large aggregates(tiny t, mixed m, point p, two w, large l, int n, two v, point q) {
    l.a[0] += t.a[0] + t.a[2] + m.f + m.i;
    l.a[20] += p.x - p.y + w.a - w.b + n + v.a * v.b + q.x * q.y;
    return l;
}
mixed make_mixed(int i) { return (mixed){i / 4.0f, -i}; }
point make_point(double x) { return (point){x * 2, -x}; }
two make_two(long long x) { return (two){x << 33, ~x}; }
tiny make_tiny(char c) { return (tiny){c, c + 1, c + 2}; }
unsigned char narrow(int x) { return x * 3; }
_Complex double complex_product(_Complex double a, _Complex float b) { return a * b; }

static double total(const char *kinds, va_list list) {
    double sum = 0;
    for (; *kinds; kinds++) {
        sum *= 2;
        switch (*kinds) {
        case 'i': sum += va_arg(list, int); break;
        case 'l': sum += va_arg(list, long long); break;
        case 'd': sum += va_arg(list, double); break;
        case 'q': sum += va_arg(list, long double); break;
        case 'p': sum += va_arg(list, point).y; break;
        case 'L': sum += va_arg(list, large).a[20]; break;
        }
    }
    return sum;
}
double variadic(const char *kinds, ...) {
    va_list list, again;
    va_start(list, kinds);
    va_copy(again, list);
    double sum = total(kinds, list) + total(kinds, again);
    va_end(again);
    va_end(list);
    return sum;
}
double late_variadic(long a, long b, long c, long d, long e, long f, long g, long h, long i, const char *kinds, ...) {
    va_list list;
    va_start(list, kinds);
    double sum = total(kinds, list) + a - i;
    va_end(list);
    return sum;
}
int apply(int (*f)(int, int, int), int a, int b, int c) { return f(b, c, a); }
#else
static int digits(int a, int b, int c) { return 100 * a + 10 * b + c; }

int main(void) {
    large l = {{1, [20] = 9}};
    point p = make_point(1.25);
    two w = make_two(-3);
    mixed m = make_mixed(10);
    printf("%a %a %lld %lld %a %d %d\n", p.x, p.y, w.a, w.b, m.f, m.i, make_tiny(7).a[2]);
    printf("%lld\n", spread(-1, 1LL << 40, -3, -4, 65535, 6LL << 33, 1, 0xfffffff0, -9, 10LL << 35, -11));
    printf("%a\n", reals(1.5f, 2, 3, 4, 5.5f, 6, 7, 8, 9, 10.25f, -11, 12, 13.5L));
    printf("%a\n", (double)crossing(1, 2, 3, 4, 5, 6, 7, 1.5L, 8, 0.25L));
    large r = aggregates(make_tiny(1), m, p, (two){5, 2}, l, 4, (two){6, 7}, p);
    printf("%d %d %d %d\n", r.a[0], r.a[20], l.a[0], narrow(1000));
    _Complex double z = complex_product(1 + 2.0i, 3 - 4.0fi);
    printf("%a %a\n", __real__ z, __imag__ z);
    printf("%a\n", variadic("ildqidlid", 1, 2LL << 32, 3.5, 4.0L, 5, 6.5, 7LL, -8, 9.0));
    printf("%a\n", variadic("iiiiiiiiipLd", 1, 2, 3, 4, 5, 6, 7, 8, 9, p, l, 0.5));
    printf("%a\n", late_variadic(1, 2, 3, 4, 5, 6, 7, 8, 9, "dilq", 1.5, 2, 3LL, 4.0L));
    printf("%d\n", apply(digits, 1, 2, 3));
    return 0;
}
#endif
