/* The devices that the mock can be. The first three follow Linux's drivers, with typical limits.
 * Each of the others takes one limit or quirk to an extreme. */
#include "mock.h"

#define QUEUES(qp_wr, srq_wr, cqe) .max_qp_wr = qp_wr, .max_srq_wr = srq_wr, .max_cqe = cqe
#define READS(responder, initiator) .max_qp_rd_atom = responder, .max_qp_init_rd_atom = initiator
#define PORT(path_mtu, message) .mtu = IBV_MTU_##path_mtu, .max_msg_sz = message
#define LARGE_QUEUES QUEUES(32768, 32767, 4194303)
#define ORDINARY LARGE_QUEUES, READS(16, 16), PORT(4096, 1u << 30), .max_inline = 828

static const struct provider providers[] = {
    {"mlx5", ROUNDS_UP, ORDINARY},
    {"rxe", EXACT, QUEUES(16384, 16384, 32767), READS(128, 128), PORT(1024, 1u << 23),
     .max_inline = 512, .is_roce = true},
    {"hfi1", EXACT, QUEUES(16383, 131071, 196607), READS(16, 255), PORT(4096, 1u << 31),
     .max_inline = 0, .overwrites_inline = true, .defers_sends = true},

    {"small", EXACT, QUEUES(7, 8, 48), READS(3, 1), PORT(512, 4096), .max_inline = 100,
     .max_mr_size = 1 << 20},
    {"clamping", CLAMPS, QUEUES(1, 3, 40), READS(2, 2), PORT(2048, 1u << 30), .max_inline = 60,
     .overwrites_inline = true, .defers_sends = true},
    {"hiding", HIDES, QUEUES(10, 20, 100), READS(3, 3), PORT(4096, 1u << 30), .max_inline = 256},
    {"virtual-function", ROUNDS_UP, ORDINARY, .is_virtual_function = true},
    {"no-read", EXACT, LARGE_QUEUES, READS(0, 0), PORT(4096, 1u << 30), .max_inline = 32},
    {"no-atomics", EXACT, ORDINARY, .lacks_atomics = true},
    {"old-kernel", EXACT, ORDINARY, .needs_fork_init = true},
    {"fork-unsafe", EXACT, ORDINARY, .needs_fork_init = true, .fork_init_fails = true},
    {"no-srq", EXACT, QUEUES(4096, 0, 65535), READS(16, 16), PORT(4096, 1u << 30)},
    /* Room for smaller queues, and then for a part of a long message or for none. */
    {"some-pinning", EXACT, ORDINARY, .max_pinned = (4 << 20) + (128 << 10)},
    {"little-pinning", EXACT, ORDINARY, .max_pinned = (3 << 20) + (8 << 10)},
    {"no-pinning", EXACT, ORDINARY, .max_pinned = 64 << 10},
};

const struct provider *find_provider(const char *name)
{
    for (size_t i = 0; name && i < sizeof providers / sizeof *providers; i++)
        if (strcmp(providers[i].name, name) == 0)
            return &providers[i];
    misuse("MOCK_VERBS_PROVIDER names no provider");
}
