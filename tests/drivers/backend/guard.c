/* Fills a local array to its end, and then past it. The stack protector has to notice the second. */
#include <stdio.h>
#include <stdlib.h>

void __stack_chk_fail(void) { puts("caught"), exit(0); }
__attribute__((weak)) unsigned long __stack_chk_guard = 0x5ec2e7;

__attribute__((noinline)) static void fill(volatile char *bytes, int count) {
    while (count--) bytes[count] = 'x';
}

__attribute__((noinline)) static int overrun(int count) {
    char bytes[24];
    fill(bytes, count);
    return bytes[3];
}

int main(void) {
    printf("%d\n", overrun(24));
    fflush(stdout);
    printf("%d\n", overrun(32));
    return 0;
}
