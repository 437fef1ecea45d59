// AArch64's part of driver.c. The state is x0 to x30, sp, nzcv, fpcr, fpsr and tpidr_el0, in 8
// bytes each, and then v0 to v31.

#define PAGE 0x1000

// Zeros are `udf #0`.
#define FILLER 0

void on_signal(int signal, u8 *information, word *context);
#define handler on_signal

static word call(word number, word a, word b, word c, word d, word e, word f) {
    register word x8 asm("x8") = number, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c,
                  x3 asm("x3") = d, x4 asm("x4") = e, x5 asm("x5") = f;
    asm volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

// Linux's `struct ucontext`, whose first extension holds the vector registers.
struct context {
    word flags, link, stack[3];
    u8 mask[128];
    struct {
        u64 fault_address, x[32], pc, pstate;
        struct { u32 magic, size, fpsr, fpcr; u64 v[64]; } __attribute__((aligned(16))) simd;
    } machine;
};

struct state { u64 x[32], nzcv, fpcr, fpsr, tpidr_el0, v[64]; };

static word save(word *raw) {
    volatile struct context *context = (struct context *)raw;
    struct state *state = (struct state *)output.body;
    for (int i = 0; i < 32; i++) state->x[i] = context->machine.x[i];
    for (int i = 0; i < 64; i++) state->v[i] = context->machine.simd.v[i];
    state->nzcv = context->machine.pstate >> 28 & 15;
    state->fpcr = context->machine.simd.fpcr, state->fpsr = context->machine.simd.fpsr;
    asm volatile("mrs %0, tpidr_el0" : "=r"(state->tpidr_el0));
    return context->machine.pc;
}

static void start(u8 *information, word *raw) {
    volatile struct context *context = (struct context *)raw;
    struct state *state = (struct state *)input.body;
    for (int i = 0; i < 32; i++) context->machine.x[i] = state->x[i];
    for (int i = 0; i < 64; i++) context->machine.simd.v[i] = state->v[i];
    context->machine.pstate = state->nzcv << 28;
    context->machine.simd.fpcr = state->fpcr, context->machine.simd.fpsr = state->fpsr;
    context->machine.pc = CODE;
    asm volatile("msr tpidr_el0, %0; clrex" : : "r"(state->tpidr_el0));
    // `rt_sigreturn`. The page through which a handler returns has been unmapped.
    asm volatile("mov sp, %0; mov x8, #139; svc #0" : : "r"(information) : "memory");
}
