/* Uses the system registers and instructions that an AArch64 program has, and glibc's routines that
   depend on them. Prints what is the same on every CPU. */
#include <fenv.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define READ(name) ({ unsigned long value; asm volatile("mrs %0, " #name : "=r"(value)); value; })

static unsigned char bytes[8192] __attribute__((aligned(2048)));

static unsigned long zeros(void) {
    unsigned long count = 0;
    for (unsigned long at = 0; at < sizeof bytes; at++) count += bytes[at] == 0;
    return count;
}

static void clearing(void) {
    unsigned long block = 4 << (READ(dczid_el0) & 15);
    memset(bytes, 1, sizeof bytes);
    asm volatile("dc zva, %0" : : "r"(bytes + 2048 + 7) : "memory");
    printf("dc zva: %d %d %d\n", zeros() == block, bytes[2048], bytes[2048 + block - 1]);
    for (unsigned long size = 1; size < 5000; size = size * 3 + 1) {
        memset(bytes, 1, sizeof bytes);
        memset(bytes + 5, 0, size);
        printf("%lu %zu %lu\n", zeros(), strlen((char *)bytes), strnlen((char *)bytes + 5 + size, 999));
    }
}

static void floats(void) {
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    volatile double one = 1, three = -3, tiny = 0x1p-1070;
    for (int at = 0; at < 4; at++) {
        fesetround(modes[at]);
        feclearexcept(FE_ALL_EXCEPT);
        printf("%a %a %a %a", one / three, rint(three / 2), tiny / three, exp(three) * sinf(one));
        printf(" %#x %d\n", fetestexcept(FE_ALL_EXCEPT), fegetround() == modes[at]);
    }
}

static void written_code(void) {
    unsigned *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (unsigned number = 1; number <= 2; number++) {
        code[0] = 0x52800000 | number << 5; /* mov w0, #number */
        code[1] = 0xd65f03c0;               /* ret */
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        printf("code gives %d\n", ((int (*)(void))code)());
    }
}

int main(void) {
    static _Atomic long counter;
    unsigned long wanted = HWCAP_FP | HWCAP_ASIMD | HWCAP_ATOMICS | HWCAP_CRC32 | HWCAP_ASIMDDP;
    unsigned long start = READ(cntvct_el0);
    long expected = 5;
    printf("hwcap %#lx\n", getauxval(AT_HWCAP) & wanted);
    counter += 5;
    printf("swapped %d", atomic_compare_exchange_strong(&counter, &expected, 9));
    printf(" for %ld\n", counter);
    clearing();
    floats();
    written_code();
    printf("the timer runs: %d\n", READ(cntvct_el0) > start && READ(cntfrq_el0) != 0);
}
