/* A qemu plugin that counts executed instructions, which on Hexagon are packets. */
#include <inttypes.h>
#include <stdio.h>

typedef struct block block;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, block *));
void qemu_plugin_register_vcpu_tb_exec_inline(block *, int operation, void *counter, uint64_t step);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const block *);

int qemu_plugin_version = 1;
static uint64_t executed;

static void translated(uint64_t id, block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, 0, &executed, qemu_plugin_tb_n_insns(block));
}

static void ended(uint64_t id, void *data) { fprintf(stderr, "executed %" PRIu64 "\n", executed); }

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_atexit_cb(id, ended, NULL);
    return 0;
}
