// RISC-V's part of driver.c. The state is x1 to x31, f0 to f31, fflags and frm, in 8 bytes each.

#define PAGE 0x1000

// Zeros are an illegal instruction.
#define FILLER 0

void on_signal(int signal, u8 *information, word *context);
#define handler on_signal

static word call(word number, word a, word b, word c, word d, word e, word f) {
    register word a7 asm("a7") = number, a0 asm("a0") = a, a1 asm("a1") = b, a2 asm("a2") = c,
                  a3 asm("a3") = d, a4 asm("a4") = e, a5 asm("a5") = f;
    asm volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5) : "memory");
    return a0;
}

// Linux's `struct ucontext`.
struct context {
    word flags, link, stack[3];
    u8 mask[128];
    struct { long pc, x[31]; u64 f[32]; u32 fcsr; } __attribute__((aligned(16))) machine;
};

static word save(word *raw) {
    volatile struct context *context = (struct context *)raw;
    u64 *state = (u64 *)output.body;
    for (int i = 0; i < 31; i++) state[i] = context->machine.x[i];
    for (int i = 0; i < 32; i++) state[31 + i] = context->machine.f[i];
    state[63] = context->machine.fcsr & 31, state[64] = context->machine.fcsr >> 5;
    return context->machine.pc;
}

static void start(u8 *information, word *raw) {
    volatile struct context *context = (struct context *)raw;
    u64 *state = (u64 *)input.body;
    for (int i = 0; i < 31; i++) context->machine.x[i] = state[i];
    for (int i = 0; i < 32; i++) context->machine.f[i] = state[31 + i];
    context->machine.fcsr = state[63] | state[64] << 5;
    context->machine.pc = CODE;
    // Drops the reservation of an earlier case.
    static u32 unused;
    asm volatile("sc.w zero, zero, (%0)" : : "r"(&unused) : "memory");
    // `rt_sigreturn`. The page through which a handler returns has been unmapped.
    asm volatile("mv sp, %0; li a7, 139; ecall" : : "r"(information) : "memory");
}
