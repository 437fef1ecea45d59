// A signal's handler unwinds from wherever a function was stopped, prologues and epilogues
// included. It has to reach the function that holds known values in the preserved registers.

#include "frames.h"

#ifndef OURS
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unwind.h>

// The first and the last preserved register, which get their DWARF numbers as values.
#ifdef __riscv
#define FIRST "s1"
#define LAST "s11"
enum { FIRST_NUMBER = 9, LAST_NUMBER = 27 };
#else
#define FIRST "x19"
#define LAST "x28"
enum { FIRST_NUMBER = 19, LAST_NUMBER = 28 };
#endif

static volatile int inside, signals, lost;
static int nothing(void) { return 0; }
static void holder(frame_t *frame);

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *found) {
    if (_Unwind_GetRegionStart(context) == (_Unwind_Ptr)holder) {
        *(int *)found = _Unwind_GetGR(context, FIRST_NUMBER) == FIRST_NUMBER &&
                        _Unwind_GetGR(context, LAST_NUMBER) == LAST_NUMBER;
    }
    return _URC_NO_REASON;
}

static void wait_a_moment(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, 40}}, 0); }

static void handler(int number) {
    int found = 0;
    if (inside) {
        _Unwind_Backtrace(visit, &found);
        signals++, lost += !found;
    }
    wait_a_moment();
}

__attribute__((noinline)) static void holder(frame_t *frame) {
    register long first __asm__(FIRST) = FIRST_NUMBER, last __asm__(LAST) = LAST_NUMBER;
    __asm__ volatile("" : "+r"(first), "+r"(last) : : "memory");
    inside = 1;
    frame(nothing, 3);
    inside = 0;
    __asm__ volatile("" : "+r"(first), "+r"(last) : : "memory");
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, 0);
    wait_a_moment();
    while (signals < 4000) {
        for (frame_t *const *frame = frames; *frame; frame++) holder(*frame);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%d lost\n", lost);
    return lost != 0;
}
#endif
