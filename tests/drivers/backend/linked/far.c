// A program with no C library, which the linker places far from address 0. Its status is its result.

extern int missing __attribute__((weak));
int ours(int), theirs(int);
extern int shared[2];

#ifdef OURS
static int own = 2;
static volatile double scale = 0.1;
int ours(int which) {
    switch (which) {
    case 0: return theirs(own++) + 1;
    case 1: return shared[1];
    case 2: return &missing == 0;
    case 3: return scale == 0.1;
    case 4: return theirs(own);
    }
    return 100;
}
#else
int shared[2];
int theirs(int n) { return 2 * n; }

void _start(void) {
    int total = 0;
    shared[1] = 30;
    for (int which = 0; which < 5; which++) total += ours(which);
#ifdef __riscv
    register long status __asm__("a0") = total != 43;
    __asm__ volatile("li a7, 93; ecall" : : "r"(status));
#else
    register long status __asm__("x0") = total != 43;
    __asm__ volatile("mov x8, #93; svc #0" : : "r"(status));
#endif
}
#endif
