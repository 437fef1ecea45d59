// Functions with each kind of frame. Each calls `next` once, and keeps values across that call.

#ifdef __cplusplus
extern "C" {
#endif
typedef int next_t(void);
typedef int frame_t(next_t *next, int n);
extern frame_t *const frames[];
#ifdef __cplusplus
}
#endif

#ifdef OURS
#define KEEP(i) long a##i = source[i];
#define GIVE(i) source[i] = a##i;
#define KEEP_REAL(i) double b##i = reals[i];
#define GIVE_REAL(i) reals[i] = b##i;
#define EACH(m) m(0) m(1) m(2) m(3) m(4) m(5) m(6) m(7) m(8) m(9) m(10) m(11) m(12) m(13) m(14)
#define APART __attribute__((noinline)) static int

static volatile long source[15];
static volatile double reals[15];
static void *volatile escaped;
struct block { int words[9]; } __attribute__((aligned(16)));

APART small(next_t *next, int n) { return next() + n; }

APART crowded(next_t *next, int n) {
    EACH(KEEP) EACH(KEEP_REAL)
    n += next();
    EACH(GIVE) EACH(GIVE_REAL)
    return n;
}

APART middling(next_t *next, int n) { char room[1000]; escaped = room; return next() + n; }
APART large(next_t *next, int n) { char room[70000]; escaped = room; return next() + n; }
APART varying(next_t *next, int n) { char room[n * 40]; escaped = room; return next() + n; }

APART aligned(next_t *next, int n) {
    __attribute__((aligned(128))) char room[64];
    escaped = room;
    return next() + n;
}

APART unnamed(next_t *next, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, next);
    int n = next() + __builtin_va_arg(list, int);
    __builtin_va_end(list);
    return n;
}
APART variadic(next_t *next, int n) { return unnamed(next, n) + 1; }

__attribute__((noinline)) int many(next_t *next, long a, long b, long c, long d, long e, long f,
                                   long g, long h, long i, struct block j) {
    return next() + a + b + c + d + e + f + g + h + i + j.words[8];
}
// Every word is given, since glibc's memset has no unwind table.
APART stacked(next_t *next, int n) {
    return many(next, n, 1, 2, 3, 4, 5, 6, 7, 8, (struct block){{n, n, n, n, n, n, n, n, n}});
}

// The call stands after an early return's epilogue, and before a tail call's.
APART exits(next_t *next, int n) {
    EACH(KEEP)
    if (__builtin_expect(a3 == 77, 1)) return a4;
    escaped = 0;
    if (__builtin_expect(a5 == 77, 1)) return small(next, a6);
    n += next();
    EACH(GIVE)
    return n;
}
APART jumps(next_t *next, int n) { EACH(KEEP) EACH(GIVE) return exits(next, n); }

frame_t *const frames[] = {
    small, crowded, middling, large, varying, aligned, variadic, stacked, exits, jumps, 0,
};
#endif
