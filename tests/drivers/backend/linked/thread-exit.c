// `backtrace` and `pthread_exit` pass through each kind of frame.

#include "frames.h"

#ifndef OURS
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>

static int depth, released;
static int measure(void) { void *found[32]; depth = backtrace(found, 32); return 0; }
static int quit(void) { pthread_exit(0); }
static void release(void *unused) { released++; }

static void *thread(void *frame) {
    pthread_cleanup_push(release, 0);
    ((frame_t *)frame)(quit, 3);
    pthread_cleanup_pop(0);
    return 0;
}

int main(void) {
    for (frame_t *const *frame = frames; *frame; frame++) {
        pthread_t id;
        pthread_create(&id, 0, thread, *frame);
        pthread_join(id, 0);
        (*frame)(measure, 3);
        printf("%d frames, %d cleanups\n", depth, released);
    }
}
#endif
