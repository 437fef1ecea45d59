// Runs the functions of `tests`, whose table is appended. It first writes the addresses that the
// expected results depend on. Then it reads cases, and writes what each one's function leaves
// behind.

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

typedef unsigned long long u64;

extern void (*const tests[])(void);
void run(void (*)(void));

u64 in[8][2], out[2], memory[8];
__thread u64 local;
// 1 for `fell`, 2 for `reached` and 4 for a trap.
static u64 exits;
static sigjmp_buf trap;

void fell(void) { exits |= 1; }
void reached(void) { exits |= 2; }
static void trapped(int number) { siglongjmp(trap, 1); }

int main(void) {
    struct sigaction action = {.sa_handler = trapped, .sa_flags = SA_NODEFER};
    int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGTRAP, SIGABRT};
    for (int i = 0; i < 5; i++) sigaction(signals[i], &action, 0);
    u64 addresses[] = {
        (size_t)memory, (size_t)reached, (size_t)&local, (size_t)__builtin_thread_pointer(),
    };
    fwrite(addresses, sizeof addresses, 1, stdout);
    fflush(stdout);

    // A case is its function's number, how many inputs it has, those inputs, and the memory. The
    // number
    // -1 asks for the outcomes so far.
    static u64 head[2];
    while (fread(head, sizeof head, 1, stdin)) {
        if (head[0] == -1) {
            fflush(stdout);
            continue;
        }
        fread(in, sizeof *in, head[1], stdin);
        fread(memory, sizeof memory, 1, stdin);
        out[0] = out[1] = exits = 0;
        if (sigsetjmp(trap, 0)) exits = 4;
        else run(tests[head[0]]);
        fwrite(out, sizeof out, 1, stdout);
        fwrite(memory, sizeof memory, 1, stdout);
        fwrite(&exits, sizeof exits, 1, stdout);
    }
}
