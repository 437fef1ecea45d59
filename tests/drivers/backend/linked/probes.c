// A frame of any size runs into the guard page below its stack, and never steps over it.

void use(volatile char *);
void fixed_small(int), fixed_large(int), varying(int);

#ifdef OURS
void fixed_small(int n) { volatile char room[20000]; use(room); }
void fixed_large(int n) { volatile char room[100000]; use(room); }
void varying(int n) { volatile char room[n]; use(room); }
#else
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, BELOW = 64 * PAGE, STACK = 2 * PAGE };
static sigjmp_buf back;
static char other_stack[1 << 16];

void use(volatile char *room) { room[0] = 1; }
static void faulted(int number) { siglongjmp(back, 1); }

int main(void) {
    char *memory = mmap(0, BELOW + PAGE + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + BELOW, PAGE, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = faulted, .sa_flags = SA_ONSTACK}, 0);
    void (*functions[])(int) = {fixed_small, fixed_large, varying};
    for (volatile int index = 0; index < 3; index++) {
        ucontext_t here, there;
        functions[index](50000);
        getcontext(&there);
        there.uc_stack = (stack_t){.ss_sp = memory + BELOW + PAGE, .ss_size = STACK};
        there.uc_link = &here;
        makecontext(&there, (void (*)(void))functions[index], 1, 50000);
        puts(sigsetjmp(back, 1) ? "stopped at the guard" : (swapcontext(&here, &there), "stepped over"));
    }
}
#endif
