// An exception passes through each kind of frame, and the catcher finds its registers as they were.

#include "frames.h"

#ifndef OURS
extern "C" int printf(const char *, ...);

static volatile long numbers[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static volatile double halves[4] = {0.5, 1.5, 2.5, 3.5};

// The C++ library keeps this in a general-dynamic variable, which lld cannot link statically for
// Hexagon.
#ifdef __hexagon__
static void *globals[2];
extern "C" void *__cxa_get_globals() { return globals; }
extern "C" void *__cxa_get_globals_fast() { return globals; }
#endif

static int thrower() { throw 7; }

__attribute__((noinline)) static void catcher(frame_t *frame) {
    long a = numbers[0], b = numbers[1], c = numbers[2], d = numbers[3], e = numbers[4];
    long f = numbers[5], g = numbers[6], h = numbers[7], i = numbers[8], j = numbers[9];
    double x = halves[0], y = halves[1], z = halves[2];
    try {
        frame(thrower, 3);
    } catch (int thrown) {
        printf("caught %d with %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %g %g %g\n", thrown, a, b, c,
               d, e, f, g, h, i, j, x, y, z);
    }
}

int main() {
    for (frame_t *const *frame = frames; *frame; frame++) catcher(*frame);
}
#endif
