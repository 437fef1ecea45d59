/* Globals of every linkage, packed and odd fields, thread-local data and atomics. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

struct __attribute__((packed)) record { char tag; short s; int i; long long l; float f; double d; };
struct __attribute__((packed)) fields { int a : 3; unsigned long long b : 59; long long c : 63; unsigned d : 9; };

struct record records[2] = {{1, -2, 3, -4, 5.5f, 6.25}};
struct fields fields = {-2, 1ULL << 58, -5, 300};
int numbers[100] = {[40] = 7}, *inside = &numbers[40];
const char *const names[] = {"first", "quote\" slash\\ \xff", 0};
__attribute__((common)) int shared;
__attribute__((weak)) int replaceable = 5;
extern int missing __attribute__((weak));
extern int other_name[100] __attribute__((alias("numbers")));
__attribute__((section("own_data"), aligned(256))) int placed = 9;
__attribute__((visibility("hidden"))) long double quad = -1.5L;
/* llc's general model does not survive a static link for Hexagon. */
__attribute__((tls_model("initial-exec"))) _Thread_local int local = 11, local_zeros[4];
static int started;

__attribute__((constructor(200))) static void second(void) { started = started * 10 + 2; }
__attribute__((constructor(150))) static void first(void) { started = puts("start") >= 0; }
__attribute__((destructor)) static void last(void) { puts("end"); }

APART void change(struct record *r, struct fields *f) {
    r[1] = r[0];
    r[1].s *= 3, r[1].i -= 70000, r[1].l *= 1LL << 35, r[1].f /= 2, r[1].d += r[1].f;
    f->a++, f->b += 77, f->c *= -1234567890123, f->d += 250;
}

#define ATOMICS(type)                                                                               \
    do {                                                                                            \
        static type cells[4] = {1, 100, 3, 4};                                                      \
        type *cell = cells + 1, expected = 9;                                                       \
        long long seen = __atomic_fetch_add(cell, 100, __ATOMIC_SEQ_CST);                           \
        seen = seen * 3 + __atomic_fetch_nand(cell, 0x5c, __ATOMIC_RELAXED);                        \
        seen = seen * 3 + __atomic_fetch_max(cell, 6, __ATOMIC_ACQUIRE);                            \
        seen = seen * 3 + __atomic_exchange_n(cell, 77, __ATOMIC_ACQ_REL);                          \
        for (int round = 0; round < 2; round++)                                                     \
            seen = seen * 3 + __atomic_compare_exchange_n(cell, &expected, -8, 0, 5, 5);            \
        __atomic_store_n(cells + 3, expected, __ATOMIC_RELEASE);                                    \
        printf("%lld %lld %d %d %d\n", seen, (long long)__atomic_load_n(cell, __ATOMIC_SEQ_CST),    \
               (int)cells[0], (int)cells[2], (int)cells[3]);                                        \
    } while (0)

int main(void) {
    change(records, &fields);
    struct record r = records[1];
    printf("%d %d %d %lld %a %a\n", r.tag, r.s, r.i, r.l, r.f, r.d);
    printf("%d %llx %lld %d\n", fields.a, (unsigned long long)fields.b, (long long)fields.c, fields.d);
    local_zeros[2] += ++local;
    printf("%d %s %d %d %d %d\n", *inside, names[1], ++shared, replaceable, !&missing, other_name[40]);
    printf("%d %d %a %d %d\n", placed, (int)((uintptr_t)&placed % 256), (double)quad, local_zeros[2], started);
    ATOMICS(signed char);
    ATOMICS(unsigned short);
    ATOMICS(int);
    ATOMICS(long long);
    atomic_thread_fence(memory_order_seq_cst);
    char text[40] = "overlapping moves of a few bytes";
    memmove(text + 2, text, 7);
    memmove(text + 10, text + 12, 20);
    puts(text);
    return 0;
}
