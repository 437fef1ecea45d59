/* Switches, computed jumps, loops with several entries, setjmp, and frames of every kind. */
#include <alloca.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))
static volatile int zero;

APART long long cases(long long x, signed char c) {
    switch (x) {
    case INT64_MIN: return puts("least");
    case -3 ... -1: x *= 5;
    case 0: x += c; break;
    case 2: x = zero; break;
    case 3: return c * 7;
    case 5: return putchar('5');
    case 1000: case 1002: case 1004: x /= 3; break;
    case 1001: x -= zero + c; break;
    case 1LL << 40: x >>= c & 7; break;
    case INT64_MAX: return puts("greatest");
    }
    switch (c) {
    case -128: return x + zero;
    case -2: return x ^ 9;
    case -1: return x * x;
    case 0: return -x;
    case 1: return x % 11;
    case 127: return putchar('c');
    }
    return x;
}

APART int interpret(const unsigned char *code) {
    static const void *const steps[] = {&&add, &&twice, &&stop};
    static const int distances[] = {0, &&twice - &&add};
    int value = 1;
    goto *steps[*code++];
add:
    value += *code++;
    goto *(&&add + distances[1]);
twice:
    value *= 2;
    goto *steps[*code++];
stop:
    return value;
}

APART int tangle(int n, int a, int b) {
    if (n & 1)
        goto odd;
    while (n > 0) {
        int old = a;
        a = b, b = old, n -= 1 + zero;
    odd:
        a += n-- * b % 7;
    }
    return a * 100 + b;
}

APART int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) { return a + j * i + zero; }

APART int frames(int n) {
    _Alignas(128) char aligned[40];
    char large[70000];
    int sum = (uintptr_t)aligned % 128;
    memset(large, n, sizeof large);
    for (int round = 1; round < 4; round++) {
        _Alignas(64) int sized[n * round];
        for (int i = 0; i < n * round; i++)
            sized[i] = many(i, 2, 3, 4, 5, 6, 7, 8, round, n);
        sum += sized[n - 1 + zero] + (uintptr_t)sized % 64;
    }
    char *late = alloca(n + zero);
    memset(late, 3, n);
    return sum + late[zero] + large[69999 - zero];
}

APART int returns_into(int (*caller)(void)) {
    char *frame = __builtin_frame_address(0), *here = (char *)&frame;
    return (uintptr_t)((char *)__builtin_return_address(0) - (char *)caller) < 100 && frame - here < 100 + zero;
}

APART int short_caller(void) { return returns_into(short_caller) + zero; }

static jmp_buf back;
APART void leap(int value) { longjmp(back, value); }

int main(void) {
    static const long long keys[] = {INT64_MIN, -4, -3, -1, 0, 1, 2, 3, 5, 999, 1001, 1004, 1LL << 40, INT64_MAX};
    static const signed char small[] = {-128, -2, 2, 1, 127};
    for (int i = 0; i < 14 * 5; i++)
        printf("%lld\n", cases(keys[i / 5], small[i % 5]));
    printf("%d %d %d\n", interpret((unsigned char[]){0, 5, 1, 0, 2, 2}), tangle(9, 1, 2), tangle(12, 3, 4));
    printf("%d %d\n", frames(5 + zero), short_caller());
    volatile int count = 0;
    int kept = zero + 42;
    if (setjmp(back) < 3)
        leap(++count);
    printf("%d %d\n", count, kept);
    return 0;
}
