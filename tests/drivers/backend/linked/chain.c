// The chain of frame pointers leads through each kind of frame.

#include "frames.h"

#ifdef OURS
void *volatile second;
// It calls, since llc gives a Hexagon leaf no frame and then follows the chain one link too far.
static int nothing(void) { return 0; }
int (*volatile callee)(void) = nothing;
__attribute__((noinline)) int look(void) {
    callee();
    second = __builtin_return_address(1);
    return 0;
}
#else
#include <stdio.h>

extern void *volatile second;
int look(void);
static void **outermost;
static int reached;

// The link and the caller's frame pointer lie around a frame pointer as the ABI has them.
static int walk(void) {
    void **frame = __builtin_frame_address(0);
#ifdef __riscv
    for (int depth = 0; depth < 8 && frame != outermost; depth++) frame = frame[-2];
#else
    for (int depth = 0; depth < 8 && frame != outermost; depth++) frame = frame[0];
#endif
    return reached = frame == outermost;
}

int main(void) {
    outermost = __builtin_frame_address(0);
    for (frame_t *const *frame = frames; *frame; frame++) {
        (*frame)(walk, 3);
        printf("reached %d\n", reached);
    }
    frames[0](look, 3);
    printf("returns to main: %d\n", (unsigned long)((char *)second - (char *)main) < 400);
}
#endif
