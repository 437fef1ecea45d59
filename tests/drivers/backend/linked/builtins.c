// What may not become a call or a jump, empty inline assembly, and the trap for debuggers.

#include <stdarg.h>
#include <stddef.h>

void copy(char *to, const char *from), fill(char *to, int byte), give(int n, ...), stop(void);
int hidden(int a, long long b, double c);
void take(va_list *from);

#ifdef OURS
va_list kept;

void copy(char *to, const char *from) { __builtin_memcpy_inline(to, from, 77); }
void fill(char *to, int byte) { __builtin_memset_inline(to, byte, 100); }
void stop(void) { __builtin_debugtrap(); }

// The list points into the frame, which has to outlive the call.
void give(int n, ...) {
    va_start(kept, n);
    take(&kept);
    va_end(kept);
}

int hidden(int a, long long b, double c) {
    int copied, cell = 3;
    __asm__("" : "+r"(a), "+r"(b));
    __asm__ volatile("" : "=r"(copied) : "0"(a + 1), "r"(c), "m"(cell), "i"(4) : "memory");
    __asm__ volatile("" : "+r,m"(cell), "+m,r"(c) : : "memory");
    return a + (b >> 32) + copied + cell + c;
}
#else
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

void take(va_list *from) {
    volatile long room[16];
    for (int i = 0; i < 16; i++) room[i] = -1;
    printf("took %ld\n", va_arg(*from, long));
}

static void stopped(int number) { printf("signal %d\n", number), exit(0); }

int main(void) {
    char a[101] = {0}, b[101] = {0};
    fill(a, 'a' + 256), a[76] = 'z', copy(b, a);
    printf("%s\n%s\n%d\n", a, b, hidden(10, 5ll << 32, 100.5));
    give(1, 42L);
    // qemu 7.2 has no `brkpt` for Hexagon.
#ifndef __hexagon__
    signal(SIGTRAP, stopped), signal(SIGILL, stopped);
    stop();
#endif
}
#endif
