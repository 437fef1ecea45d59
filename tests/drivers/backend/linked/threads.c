// Threads update the same cells at once, and each keeps its own thread-local variables.

#include <stdio.h>

struct cells {
    unsigned char bytes[4];
    unsigned short halves[2];
    unsigned word, flips, most, exchanged;
    unsigned long long wide;
    float real;
};
extern struct cells cells;
extern __thread int theirs;
void *work(void *);

#ifdef OURS
struct cells cells;
__thread int ours = 5;

void *work(void *number) {
    int own = (long)number;
    for (unsigned round = 0; round < 3000; round++) {
        __atomic_fetch_add(&cells.bytes[own], 1, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&cells.halves[own & 1], 3, __ATOMIC_ACQ_REL);
        __atomic_fetch_sub(&cells.word, own, __ATOMIC_SEQ_CST);
        __atomic_fetch_xor(&cells.flips, round * round << own, __ATOMIC_RELAXED);
        __atomic_fetch_max(&cells.most, round * own, __ATOMIC_RELAXED);
        __atomic_fetch_add(&cells.wide, 1ull << 31, __ATOMIC_RELEASE);
        __atomic_fetch_add(&cells.real, 0.5f, __ATOMIC_RELAXED);
        unsigned char byte = cells.bytes[own];
        // A strong exchange does not fail because a neighbour changed.
        ours += !__atomic_compare_exchange_n(&cells.bytes[own], &byte, byte + 2, 0, 5, 5);
        unsigned old = 0;
        while (!__atomic_compare_exchange_n(&cells.exchanged, &old, old + 1, 1, 5, 0)) {}
        ours++, theirs++;
    }
    return (void *)(long)(ours + theirs);
}
#else
#include <pthread.h>

__thread int theirs = 7;

int main(void) {
    pthread_t threads[4];
    // qemu 7.2 does not make Hexagon's locked stores atomic between threads.
#ifdef __hexagon__
    for (long n = 0; n < 4; n++) printf("%ld\n", (long)work((void *)n));
#else
    for (long n = 0; n < 4; n++) pthread_create(&threads[n], 0, work, (void *)n);
    for (long n = 0; n < 4; n++) {
        void *result;
        pthread_join(threads[n], &result);
        printf("%ld\n", (long)result);
    }
#endif
    printf("%d %d %d %u %u %u %u %llu %g\n", cells.bytes[0], cells.bytes[3], cells.halves[1],
           cells.word, cells.flips, cells.most, cells.exchanged, cells.wide, cells.real);
}
#endif
