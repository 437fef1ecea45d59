// Runs a kernel that was compiled for this machine. A block's threads take turns between barriers.
#include <dlfcn.h>
#include <stdlib.h>
#include <ucontext.h>

#include "launch.h"

enum { MOST_THREADS = 1024, STACK = 1 << 16 };

static struct launch *l;
static void (*kernel)(void *, void *, int, float, double, long);
static unsigned block, thread, ended;
static char done[MOST_THREADS];
static ucontext_t home, contexts[MOST_THREADS];

#define DEFINE(type, name, symbol) type name(void) __asm__("nvvm." symbol); type name(void)
#define SPECIAL(name, x, rest) \
    DEFINE(unsigned, name##_x, "read.ptx.sreg." #name ".x") { return x; } \
    DEFINE(unsigned, name##_y, "read.ptx.sreg." #name ".y") { return rest; } \
    DEFINE(unsigned, name##_z, "read.ptx.sreg." #name ".z") { return rest; }

SPECIAL(tid, thread, 0)
SPECIAL(ctaid, block, 0)
SPECIAL(ntid, l->threads, 1)
SPECIAL(nctaid, l->blocks, 1)
DEFINE(unsigned, lane, "read.ptx.sreg.laneid") { return thread % 32; }
DEFINE(void, barrier, "barrier.cta.sync.aligned.all") { swapcontext(&contexts[thread], &home); }
DEFINE(void, block_fence, "membar.cta") {}
DEFINE(void, device_fence, "membar.gl") {}
DEFINE(void, system_fence, "membar.sys") {}

static void start(void) {
    kernel(l->input, l->output, l->rest.n, l->rest.a, l->rest.b, l->rest.key);
    done[thread] = 1, ended++;
}

void launch(struct launch *given) {
    l = given;
    kernel = dlsym(RTLD_DEFAULT, l->kernel);
    char *stacks = malloc((size_t)l->threads * STACK);
    for (block = 0; block < l->blocks; block++) {
        for (thread = ended = 0; thread < l->threads; thread++) {
            ucontext_t *context = &contexts[thread];
            getcontext(context);
            context->uc_stack = (stack_t){.ss_sp = stacks + thread * STACK, .ss_size = STACK};
            context->uc_link = &home;
            makecontext(context, start, 0);
            done[thread] = 0;
        }
        for (thread = 0; ended < l->threads; thread = (thread + 1) % l->threads)
            if (!done[thread]) swapcontext(&home, &contexts[thread]);
    }
    free(stacks);
}
