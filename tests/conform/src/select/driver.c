// Runs each pair of functions on boundary values. For each pair it prints on how many inputs the
// result was defined, and after that the first difference. The table of tests is appended.

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef unsigned long long u64;

enum kind { VOID, I1, I32, I64, I128, F32, F64 };

struct test {
    void (*ours)(void);
    int (*theirs)(void);
    enum kind result, inputs[9];
    u64 constants[3];
};

// What a function leaves behind. `exits` has 1 for `fell`, 2 for `reached` and 4 for a trap.
struct outcome {
    u64 out[2], memory[8], exits;
};

extern const struct test tests[];
void run(void (*)(void));

u64 in[8][2], out[2], memory[8];
__thread u64 local;
static int exits;
static sigjmp_buf trap;

void fell(void) { exits |= 1; }
void reached(void) { exits |= 2; }
static void trapped(int number) { siglongjmp(trap, 1); }

static const u64 integers[] = {
    0, 1, -1, 2, 5, 31, 32, 33, 63, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, -7,
    0x7fffffff, 0x80000000, 0xffffffff, 0x100000000, 0xffffffff80000000, 0x7fffffffffffffff,
    0x8000000000000000, 0x123456789abcdef0, 0xfedcba9876543211,
};

// Zeros, ones, infinities, a NaN, subnormals, the greatest, and those at the integers' limits.
static const u64 singles[] = {
    0, 0x80000000, 0x3f800000, 0xbf800000, 0x7f800000, 0xff800000, 0x7fc00000, 1, 0x807fffff,
    0x7f7fffff, 0x3fc00000, 0xc0200000, 0x3eaaaaab, 0x4effffff, 0xcf000000, 0x4f7fffff, 0x5effffff,
    0xdf000000, 0x5f7fffff,
};

static const u64 doubles[] = {
    0, 0x8000000000000000, 0x3ff0000000000000, 0xbff0000000000000, 0x7ff0000000000000,
    0xfff0000000000000, 0x7ff8000000000000, 1, 0x800fffffffffffff, 0x7fefffffffffffff,
    0x3ff8000000000000, 0xc004000000000000, 0x3fd5555555555555, 0x41dfffffffc00000,
    0xc1e0000000000000, 0x41efffffffe00000, 0x43dfffffffffffff, 0xc3e0000000000000,
    0x43efffffffffffff,
};

#define COUNT(list) (sizeof list / sizeof *list)
#define CASES 1100

static unsigned random_bits(void) {
    static u64 state;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32;
}

static unsigned choices(enum kind kind) {
    if (kind == I1) return 2;
    return kind == F32 ? COUNT(singles) : kind == F64 ? COUNT(doubles) : COUNT(integers) + 6;
}

// Integers also take the values at and next to the tree's own constants.
static u64 value(const struct test *test, enum kind kind, unsigned choice) {
    if (kind == I1) return choice;
    if (kind == F32) return singles[choice];
    if (kind == F64) return doubles[choice];
    return choice < 6 ? test->constants[choice / 3] + choice % 3 - 1 : integers[choice - 6];
}

// Runs one side, and says whether its result is defined.
static int attempt(const struct test *test, int ours, const u64 *start, struct outcome *outcome) {
    volatile int defined = 1;
    memcpy(memory, start, sizeof memory);
    out[0] = out[1] = exits = 0;
    if (sigsetjmp(trap, 0)) exits = 4;
    else if (ours) run(test->ours);
    else defined = test->theirs();
    // NaNs differ in sign and payload.
    if (test->result == F32 && (out[0] & 0x7fffffff) > 0x7f800000) out[0] = 0x7fc00000;
    if (test->result == F64 && out[0] << 1 > 0xffe0000000000000) out[0] = 0x7ff8000000000000;
    memcpy(outcome->out, out, sizeof out);
    memcpy(outcome->memory, memory, sizeof memory);
    outcome->exits = exits;
    return defined;
}

static void show(const char *who, const struct outcome *it) {
    printf("; %s %llx:%llx, exits %llx, memory %llx",
           who, it->out[1], it->out[0], it->exits, it->memory[4]);
}

static void check(const struct test *test) {
    u64 total = 1, start[8];
    unsigned count = 0, defined = 0;
    for (; test->inputs[count]; count++) total *= choices(test->inputs[count]);
    for (unsigned n = 0; n < CASES && (n < total || n < 8); n++) {
        for (unsigned i = 0, rest = n; i < count; i++) {
            unsigned limit = choices(test->inputs[i]);
            in[i][0] = value(test, test->inputs[i], (total > CASES ? random_bits() : rest) % limit);
            in[i][1] = integers[random_bits() % COUNT(integers)];
            rest /= limit;
        }
        for (unsigned i = 0; i < 8; i++) start[i] = integers[(n + i + n / 32) % COUNT(integers)];
        struct outcome ours, theirs;
        if (!attempt(test, 0, start, &theirs)) continue;
        attempt(test, 1, start, &ours);
        defined++;
        if (memcmp(&ours, &theirs, sizeof ours)) {
            printf("%u inputs", defined);
            for (unsigned i = 0; i < count; i++) printf(" %llx", in[i][0]);
            show("ours", &ours);
            show("expected", &theirs);
            printf("\n");
            return;
        }
    }
    printf("%u\n", defined);
}

int main(void) {
    struct sigaction action = {.sa_handler = trapped, .sa_flags = SA_NODEFER};
    int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGTRAP, SIGABRT};
    for (unsigned i = 0; i < COUNT(signals); i++) sigaction(signals[i], &action, 0);
    for (const struct test *test = tests; test->ours; test++) check(test);
}

