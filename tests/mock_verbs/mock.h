/* A mock libibverbs.so.1 with devices "mock0" and "mock1", for reliable connections with an SRQ.
 *
 * It is strict: a misuse that a real driver might punish with wrong data, a hang or nothing at all
 * prints "mock verbs: misuse" and aborts. Tests control it through the environment:
 *
 *   MOCK_VERBS_PROVIDER  a name from providers.c
 *   MOCK_VERBS_DIR       a directory with the file "counters", and a file for each fault in force:
 *                        "path-cut", "path-silent", "port-down" or "read-denied"
 *   MOCK_VERBS_CUT       numbers, separated by commas: at each of these responses to the process, that
 *                        queue pair hears no more, though all that it has sent is carried out
 *   MOCK_VERBS_SHOW      if set, each connection prints the fields that a site may choose
 *   MOCK_VERBS_STOP      post_send or poll_cq: the first post, or the poll after it, stops the
 *                        process for 9 s
 *
 * One mutex guards everything. objects.c has the verbs that create and destroy, queues.c those
 * that post and poll, and wire.c the thread that plays the adapter. */
#ifndef MOCK_H
#define MOCK_H

#define _GNU_SOURCE
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The library exports the older functions that these macros stand in front of. */
#undef ibv_query_port
#undef ibv_reg_mr

#define INTERNAL __attribute__((visibility("hidden")))
#define REQUIRE(condition, ...) ((condition) ? (void)0 : misuse(__VA_ARGS__))

enum { DEVICES = 2, LID = 5, PSN_MASK = (1 << 24) - 1, LONGEST_INLINE = 1024 };

/* What a provider does with a request for a queue. */
enum sizing {
    EXACT,     /* It refuses more than its limit. */
    ROUNDS_UP, /* It refuses more than its limit, and grants a power of two. */
    CLAMPS,    /* It reports no limit, grants at most its own, and writes that back. */
    HIDES,     /* It reports its limit, grants at most that, and writes nothing back. */
};

struct provider {
    const char *name;
    enum sizing sizing;
    uint32_t max_qp_wr, max_srq_wr, max_cqe, max_inline, max_msg_sz;
    int max_qp_rd_atom, max_qp_init_rd_atom;
    enum ibv_mtu mtu;
    /* 0 for no limit. */
    uint64_t max_mr_size, max_pinned;
    /* It accepts any inline size, and writes back its own. */
    bool overwrites_inline;
    /* A send leaves only after ibv_post_send has returned. */
    bool defers_sends;
    /* RoCE addresses by GID alone. A virtual function of InfiniBand needs both GID and LID. */
    bool is_roce, is_virtual_function;
    /* Before Linux 5.12, a forked child could take pinned pages from its parent. */
    bool needs_fork_init, fork_init_fails;
    bool lacks_atomics;
};

/* The 64-bit words of the file "counters", which all processes add to. */
enum counter {
    SENDS,
    INLINE_SENDS,
    SENT_BYTES,
    READ_BYTES,
    WRITTEN_BYTES,
    ATOMICS,
    RNR_NAKS,
    /* Of the sends and the bytes read, those that mock1 posted. */
    SENDS_OF_MOCK1,
    READ_BY_MOCK1,
    COUNTERS
};

struct context {
    struct ibv_context base;
    int index;
    /* Its objects, which must all be gone when it closes. */
    int objects;
    /* It has only one, so a channel need not say whose event it holds. */
    struct cq *cq;
};

struct mr {
    struct ibv_mr base;
    int access;
    /* The work requests that refer to it. */
    int users;
    struct mr *next;
};

/* A posted work request. The rings below hold those from `head` up to `tail`, which only grow. */
struct wqe {
    uint64_t id, remote_address, checksum, compare, swap;
    uint32_t length, immediate, rkey;
    enum ibv_wr_opcode opcode;
    bool is_signaled, is_fenced;
    char *data;
    /* NULL if the request is empty or inline. */
    struct mr *mr;
    char inline_data[LONGEST_INLINE];
};

struct srq {
    struct ibv_srq base;
    struct wqe *ring;
    uint64_t size, head, tail;
    int users;
};

struct cqe {
    struct ibv_wc wc;
    /* Polling it frees the send queue of `sender` up to `position`. */
    struct qp *sender;
    uint64_t position;
};

struct cq {
    struct ibv_cq base;
    struct cqe *ring;
    uint64_t size, head, tail;
    bool is_armed;
    int users, unacknowledged_events;
};

struct qp {
    struct ibv_qp base;
    struct ibv_qp_attr attributes;
    uint32_t max_inline;

    /* head <= completed <= transmitted <= tail. As on mlx5, an entry is free only once a
     * completion at or after it has been polled. */
    struct wqe *ring;
    uint64_t size, head, completed, transmitted, tail;
    /* What has arrived of the read at `completed`, and has left of the write at `transmitted`. */
    uint32_t bytes_read, bytes_written;
    /* Once it is cut: the requests before this one have been answered in vain. */
    bool is_cut;
    uint64_t unheard;
    /* In the error state: when the peer's requests time out, or 0 if that is not set yet. */
    long time_out_ms;

    /* Our requests and their responses use one socket, and the peer's another. -1 if absent. */
    int listener, requester, responder;
    bool requester_is_full, is_rnr;
    /* The response that is under way. */
    struct {
        bool is_pending;
        enum ibv_wc_status status;
        uint64_t address;
        uint32_t length, rkey;
        /* What an atomic has found. */
        bool is_atomic;
        uint64_t found;
    } response;
    struct qp *next;
};

INTERNAL extern pthread_mutex_t mutex;
INTERNAL extern const struct provider *provider;
INTERNAL extern struct qp *all_qps;

/* providers.c */
INTERNAL const struct provider *find_provider(const char *name);

/* control.c */
INTERNAL _Noreturn void misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
INTERNAL void open_controls(void);
INTERNAL void count(enum counter counter, uint64_t amount);
INTERNAL bool has_fault(const char *name);
INTERNAL bool is_cut_due(void);
INTERNAL bool stop_if_asked(const char *verb);

/* objects.c */
INTERNAL struct mr *find_mr(struct ibv_context *context, uint32_t key, uint64_t address,
                            uint32_t length, int access);

/* queues.c */
INTERNAL extern const struct ibv_context_ops queue_ops;
INTERNAL void complete_send(struct qp *qp, enum ibv_wc_status status);
INTERNAL void complete_receive(struct qp *qp, const void *data, uint32_t length, uint32_t immediate);
INTERNAL void fail_qp(struct qp *qp, enum ibv_wc_status status);
INTERNAL void release(struct wqe *wqe);

/* wire.c */
INTERNAL void start_adapter(void);
INTERNAL void wake_adapter(void);
INTERNAL void listen_for_peer(struct qp *qp);
INTERNAL void connect_to_peer(struct qp *qp);
INTERNAL void transmit(struct qp *qp);

static inline bool fetches(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static inline bool is_on_mock1(const struct qp *qp)
{
    return ((struct context *)qp->base.context)->index == 1;
}

#endif
