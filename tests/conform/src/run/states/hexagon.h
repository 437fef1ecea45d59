// Hexagon's part of driver.c. The state is r0 to r31 and CONTROLS, padded to 256 bytes. For vector
// code, v0 to v31 follow, and q0 to q3 with a byte for each bit.

#define PAGE 0x10000

// A jump forwards by one page. qemu does not survive an unknown instruction.
#define FILLER 0x5802c000

#define CONTROLS "sa0, lc0, sa1, lc1, p3:0, m0, m1, usr, ugp, gp, cs0, cs1, framelimit, framekey"
#define ALL "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static word call(word number, word a, word b, word c, word d, word e, word f) {
    register word r6 asm("r6") = number, r0 asm("r0") = a, r1 asm("r1") = b, r2 asm("r2") = c,
                  r3 asm("r3") = d, r4 asm("r4") = e, r5 asm("r5") = f;
    asm volatile("trap0(#1)" : "+r"(r0) : "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
    return r0;
}

// The delivery of a signal changes only general registers, so the handler finds the others as the
// case left them. qemu adds gp to an absolute address, so the handler clears gp for the C code.
void handler(void);
asm("handler:\n"
    "    r3 = ##output + 256\n"
    "    .irp control, " CONTROLS "\n"
    "        r4 = \\control\n"
    "        memw(r3++#4) = r4\n"
    "    .endr\n"
    "    r4 = #0\n"
    "    gp = r4\n"
    "    r4 = memw(##input + 4)\n"
    "    p0 = cmp.eq(r4, #256)\n"
    "    if (p0) jump 1f\n"
    "    r3 = ##output + 384\n"
    "    .irp n, " ALL "\n"
    "        vmem(r3++#1) = v\\n\n"
    "    .endr\n"
    "    r4 = ##0x01010101\n"
    "    .irp n, 0,1,2,3\n"
    "        v0 = vand(q\\n, r4)\n"
    "        vmem(r3++#1) = v0\n"
    "    .endr\n"
    "1:  jump on_signal\n");

// A locked store to a word that no case uses drops the reservation of an earlier case.
void enter(void);
asm("enter:\n"
    "    r3 = ##input + 124\n"
    "    r4 = memw_locked(r3)\n"
    "    memw_locked(r3, p0) = r4\n"
    "    r4 = memw(##input + 4)\n"
    "    p0 = cmp.eq(r4, #256)\n"
    "    if (p0) jump 1f\n"
    "    r3 = ##input + 384 + 4096\n"
    "    r4 = ##0x01010101\n"
    "    .irp n, 0,1,2,3\n"
    "        v0 = vmem(r3++#1)\n"
    "        q\\n = vand(v0, r4)\n"
    "    .endr\n"
    "    r3 = ##input + 384\n"
    "    .irp n, " ALL "\n"
    "        v\\n = vmem(r3++#1)\n"
    "    .endr\n"
    "1:  r3 = ##input + 256\n"
    "    .irp control, " CONTROLS "\n"
    "        r4 = memw(r3++#4)\n"
    "        \\control = r4\n"
    "    .endr\n"
    "    r31 = ##input + 128\n"
    "    .irp n, " ALL "\n"
    "        r\\n = memw(r31 + #4 * \\n)\n"
    "    .endr\n"
    "    jump ##code\n");

// Where r0 and pc are in Linux's `struct ucontext`, in words.
enum { CONTEXT_R0 = 6, CONTEXT_PC = CONTEXT_R0 + 42 };

static word save(word *context) {
    for (int i = 0; i < 32; i++) ((volatile word *)output.body)[i] = context[CONTEXT_R0 + i];
    return context[CONTEXT_PC];
}

static void start(u8 *information, word *context) { enter(); }
