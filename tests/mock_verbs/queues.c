/* Posting work requests, completing them, and polling for the completions. */
#include "mock.h"

#include <sys/eventfd.h>

/* After a stop in ibv_poll_cq, nothing completes for this many polls, as if the path were slow. */
enum { POLLS_AFTER_STOP = 3 };

static long sends;
static bool is_holding, has_posted;

/* The sends with data that this process has posted, for tests/programs/rdma.c. */
long mock_verbs_sends(void) { return __atomic_load_n(&sends, __ATOMIC_RELAXED); }

/* Hides all completions, or shows them again. It keeps the library from emptying its SRQ. */
long mock_verbs_toggle_completions(void)
{
    pthread_mutex_lock(&mutex);
    is_holding = !is_holding;
    pthread_mutex_unlock(&mutex);
    return 0;
}

static uint64_t checksum(const struct wqe *wqe)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < wqe->length; i++)
        sum = sum * 31 + (unsigned char)wqe->data[i];
    return sum;
}

void release(struct wqe *wqe)
{
    if (wqe->mr)
        wqe->mr->users--;
}

static void add_completion(struct qp *qp, struct cqe cqe)
{
    struct cq *cq = (struct cq *)qp->base.send_cq;
    REQUIRE(cq->tail - cq->head < cq->size, "the completion queue of %lu overruns", cq->size);
    cqe.wc.qp_num = qp->base.qp_num;
    cq->ring[cq->tail++ % cq->size] = cqe;
    if (cq->is_armed)
        eventfd_write(cq->base.channel->fd, 1);
    cq->is_armed = false;
}

/* Completes the oldest request of the send queue. */
void complete_send(struct qp *qp, enum ibv_wc_status status)
{
    struct wqe *wqe = &qp->ring[qp->completed++ % qp->size];
    REQUIRE(fetches(wqe->opcode) || checksum(wqe) == wqe->checksum, "a send's buffer changed in flight");
    release(wqe);
    /* After an error the other fields are undefined, so they hold what would mislead. */
    struct ibv_wc wc = {wqe->id, status, .opcode = IBV_WC_RECV, .byte_len = UINT32_MAX};
    if (status == IBV_WC_SUCCESS)
        wc.opcode = fetches(wqe->opcode) ? IBV_WC_RDMA_READ : IBV_WC_SEND;
    if (wqe->is_signaled || status != IBV_WC_SUCCESS)
        add_completion(qp, (struct cqe){wc, qp, qp->completed});
}

/* Fills the SRQ's oldest buffer. There must be one. */
void complete_receive(struct qp *qp, const void *data, uint32_t length, uint32_t immediate)
{
    struct srq *srq = (struct srq *)qp->base.srq;
    struct wqe *wqe = &srq->ring[srq->head++ % srq->size];
    REQUIRE(length <= wqe->length, "a send of %u bytes meets a shorter receive", length);
    memcpy(wqe->data, data, length);
    struct ibv_wc wc = {wqe->id, IBV_WC_SUCCESS, IBV_WC_RECV, .byte_len = length,
                        .imm_data = immediate, .wc_flags = IBV_WC_WITH_IMM};
    add_completion(qp, (struct cqe){.wc = wc});
}

/* Fails the oldest request with `status`, and flushes the others. */
void fail_qp(struct qp *qp, enum ibv_wc_status status)
{
    qp->base.state = IBV_QPS_ERR;
    for (; qp->completed < qp->tail; status = IBV_WC_WR_FLUSH_ERR)
        complete_send(qp, status);
    qp->transmitted = qp->tail;
    qp->is_rnr = false;
    wake_adapter();
}

static void take_data(struct qp *qp, struct wqe *wqe, const struct ibv_send_wr *wr)
{
    const struct ibv_sge *sge = wr->sg_list;
    REQUIRE(wr->num_sge == 1 && sge->length > 0, "a bad scatter/gather list");
    REQUIRE(sge->length <= provider->max_msg_sz, "%u bytes exceed max_msg_sz", sge->length);
    wqe->length = sge->length;
    wqe->data = (char *)(uintptr_t)sge->addr;
    if (wr->send_flags & IBV_SEND_INLINE) {
        REQUIRE(!fetches(wqe->opcode) && sge->length <= qp->max_inline,
                "%u bytes are inline, and the queue pair takes %u", sge->length, qp->max_inline);
        wqe->data = memcpy(wqe->inline_data, wqe->data, sge->length);
        count(INLINE_SENDS, wqe->opcode == IBV_WR_SEND_WITH_IMM);
        return;
    }
    int access = fetches(wqe->opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;
    wqe->mr = find_mr(qp->base.context, sge->lkey, sge->addr, sge->length, access);
    REQUIRE(wqe->mr, "a work request's memory is not registered for it");
    wqe->mr->users++;
}

static int post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    (void)bad;
    struct qp *qp = (struct qp *)base;
    pthread_mutex_lock(&mutex);
    stop_if_asked("post_send");
    has_posted = true;
    REQUIRE(base->state >= IBV_QPS_RTS, "a send is posted in state %d", base->state);
    for (; wr; wr = wr->next) {
        REQUIRE(qp->tail - qp->head < qp->size, "the send queue of %lu overflows", qp->size);
        struct wqe *wqe = &qp->ring[qp->tail++ % qp->size];
        *wqe = (struct wqe){
            .id = wr->wr_id,
            .remote_address = wr->wr.rdma.remote_addr,
            .immediate = wr->imm_data,
            .rkey = wr->wr.rdma.rkey,
            .opcode = wr->opcode,
            .is_fenced = wr->send_flags & IBV_SEND_FENCE,
            .is_signaled = wr->send_flags & IBV_SEND_SIGNALED,
        };
        if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
            REQUIRE(wr->sg_list->length == 8 && wqe->remote_address % 8 == 0, "a bad atomic");
            wqe->rkey = wr->wr.atomic.rkey;
            wqe->compare = wr->wr.atomic.compare_add;
            wqe->swap = wr->wr.atomic.swap;
        }
        REQUIRE(!fetches(wr->opcode) || qp->attributes.max_rd_atomic > 0,
                "the queue pair cannot read");
        sends += wr->opcode == IBV_WR_SEND_WITH_IMM && wr->num_sge > 0;
        if (wr->num_sge != 0)
            take_data(qp, wqe, wr);
        wqe->checksum = fetches(wr->opcode) ? 0 : checksum(wqe);
    }
    if (base->state == IBV_QPS_ERR)
        fail_qp(qp, IBV_WC_WR_FLUSH_ERR);
    else if (!provider->defers_sends)
        transmit(qp);
    if (qp->transmitted < qp->tail)
        wake_adapter();
    pthread_mutex_unlock(&mutex);
    return 0;
}

static int post_srq_recv(struct ibv_srq *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    (void)bad;
    struct srq *srq = (struct srq *)base;
    pthread_mutex_lock(&mutex);
    if (srq->head == srq->tail)
        wake_adapter();
    for (; wr; wr = wr->next) {
        const struct ibv_sge *sge = wr->sg_list;
        REQUIRE(srq->tail - srq->head < srq->size, "the SRQ of %lu overflows", srq->size);
        REQUIRE(wr->num_sge == 1 &&
                    find_mr(base->context, sge->lkey, sge->addr, sge->length,
                            IBV_ACCESS_LOCAL_WRITE),
                "a receive's memory is not registered for writing");
        struct wqe *wqe = &srq->ring[srq->tail++ % srq->size];
        wqe->id = wr->wr_id;
        wqe->length = sge->length;
        /* The buffer is the device's from now on, so whoever still reads it gets nonsense. */
        wqe->data = memset((void *)(uintptr_t)sge->addr, 0xdb, sge->length);
    }
    pthread_mutex_unlock(&mutex);
    return 0;
}

static int poll_cq(struct ibv_cq *base, int room, struct ibv_wc *out)
{
    static int empty_polls;
    struct cq *cq = (struct cq *)base;
    int found = 0;
    pthread_mutex_lock(&mutex);
    if (has_posted && stop_if_asked("poll_cq"))
        empty_polls = POLLS_AFTER_STOP;
    if (empty_polls > 0) {
        empty_polls--;
        room = 0;
    }
    room = is_holding ? 0 : room;
    for (; found < room && cq->head < cq->tail; found++) {
        struct cqe *cqe = &cq->ring[cq->head++ % cq->size];
        out[found] = cqe->wc;
        if (cqe->sender)
            cqe->sender->head = cqe->position;
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

static int req_notify_cq(struct ibv_cq *base, int solicited_only)
{
    REQUIRE(!solicited_only, "no send is solicited");
    pthread_mutex_lock(&mutex);
    ((struct cq *)base)->is_armed = true;
    pthread_mutex_unlock(&mutex);
    return 0;
}

const struct ibv_context_ops queue_ops = {
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    .post_srq_recv = post_srq_recv,
    .post_send = post_send,
};
