// Runs the calls of `cargo xtask conform backend/signatures` with no C library, so that it links
// under any calling convention. It reads the number of the first call, and writes `.` for each call
// whose values all arrived and `x` for any other.

typedef __SIZE_TYPE__ size_t;

extern void (*const calls[])(void);
volatile unsigned long long zero;
int wrong;

enum { READ = 63, WRITE = 64, EXIT = 93 };

static void system_call(long number, long a, void *b, long c) {
#ifdef __riscv
    register long n __asm__("a7") = number, x __asm__("a0") = a, z __asm__("a2") = c;
    register void *y __asm__("a1") = b;
    __asm__ volatile("ecall" : "+r"(x) : "r"(n), "r"(y), "r"(z) : "memory");
#elif defined __aarch64__
    register long n __asm__("x8") = number, x __asm__("x0") = a, z __asm__("x2") = c;
    register void *y __asm__("x1") = b;
    __asm__ volatile("svc #0" : "+r"(x) : "r"(n), "r"(y), "r"(z) : "memory");
#else
    register long n __asm__("r6") = number, x __asm__("r0") = a, z __asm__("r2") = c;
    register void *y __asm__("r1") = b;
    __asm__ volatile("trap0(#1)" : "+r"(x) : "r"(n), "r"(y), "r"(z) : "memory");
#endif
}

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = byte;
    return to;
}

// llc's name for an aligned `memcpy` on Hexagon.
void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *, const void *, size_t)
    __attribute__((alias("memcpy")));

// Each call runs with every alignment that the stack pointer may have, and so on other stale bytes.
__attribute__((noinline)) static void run(int index, int gap) {
    volatile char room[1 + gap];
    room[0] = 0;
    calls[index]();
    room[0] = 1;
}

void _start(void) {
    int index = 0;
    system_call(READ, 0, &index, sizeof index);
    for (; calls[index]; index++) {
        wrong = 0;
        for (int gap = 0; gap < 64; gap += 8) run(index, gap);
        system_call(WRITE, 1, wrong ? "x" : ".", 1);
    }
    system_call(EXIT, 0, 0, 0);
}
