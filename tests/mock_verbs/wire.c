/* The adapter: a thread that carries requests and responses between the queue pairs of processes
 * in one network namespace. A queue pair listens on an abstract Unix socket named by its number. */
#include "mock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum { FIRST_QP_NUMBER = 17, MAX_QPS = 256, PACKET_BYTES = 32 << 10, TIME_OUT_MS = 200 };

/* A request carries its sender's settings, for the responder to compare with its own. */
struct packet {
    uint32_t source, psn, mtu, max_rd_atomic;
    enum ibv_wr_opcode opcode;
    uint32_t length, immediate, rkey;
    /* More of this write follows. */
    bool is_partial;
    uint64_t address, compare, swap;
    /* Of a response. */
    enum ibv_wc_status status;
    char data[PACKET_BYTES];
};
enum { HEADER_BYTES = offsetof(struct packet, data) };

static int doorbell;
/* Guarded by the mutex, as all else is. */
static struct packet packet;

void wake_adapter(void) { eventfd_write(doorbell, 1); }

/* A real adapter has no sockets, so these must not take a standard stream's place. */
static int above_stdio(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

static int open_socket(void)
{
    int opened = above_stdio(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    REQUIRE(opened >= 0, "cannot open a socket");
    return opened;
}

static struct sockaddr_un address_of(uint32_t number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sprintf(address.sun_path + 1, "mock-verbs-%u", number);
    return address;
}

/* Gives the queue pair the lowest free number, so numbers are reused as soon as they can be. */
void listen_for_peer(struct qp *qp)
{
    qp->listener = open_socket();
    qp->requester = qp->responder = -1;
    for (qp->base.qp_num = FIRST_QP_NUMBER;; qp->base.qp_num++) {
        struct sockaddr_un address = address_of(qp->base.qp_num);
        if (bind(qp->listener, (struct sockaddr *)&address, sizeof address) == 0)
            break;
        REQUIRE(errno == EADDRINUSE, "cannot bind a socket");
    }
    listen(qp->listener, 1);
}

/* As on a real fabric, a missing peer shows only when a request goes unanswered. */
void connect_to_peer(struct qp *qp)
{
    struct sockaddr_un address = address_of(qp->attributes.dest_qp_num);
    qp->requester = open_socket();
    (void)!connect(qp->requester, (struct sockaddr *)&address, sizeof address);
}

static bool send_packet(int socket, uint32_t data_bytes)
{
    return send(socket, &packet, HEADER_BYTES + data_bytes, MSG_NOSIGNAL) > 0;
}

/* Whether a fenced request still has to wait for a read or an atomic. */
static bool is_fenced_off(const struct qp *qp, const struct wqe *wqe)
{
    for (uint64_t i = qp->completed; wqe->is_fenced && i < qp->transmitted; i++)
        if (fetches(qp->ring[i % qp->size].opcode))
            return true;
    return false;
}

void transmit(struct qp *qp)
{
    qp->requester_is_full = false;
    if (qp->transmitted == qp->tail || qp->is_cut || has_fault("path-silent"))
        return;
    if (has_fault("path-cut"))
        return fail_qp(qp, IBV_WC_RETRY_EXC_ERR);
    while (qp->transmitted < qp->tail) {
        struct wqe *wqe = &qp->ring[qp->transmitted % qp->size];
        if (is_fenced_off(qp, wqe))
            return;
        uint32_t left = fetches(wqe->opcode) ? 0 : wqe->length - qp->bytes_written;
        uint32_t data_bytes = left < PACKET_BYTES ? left : PACKET_BYTES;
        packet.is_partial = left > data_bytes;
        REQUIRE(!packet.is_partial || wqe->opcode == IBV_WR_RDMA_WRITE,
                "the mock cannot send %u bytes", left);
        packet.source = qp->base.qp_num;
        packet.psn = (qp->attributes.sq_psn + qp->transmitted) & PSN_MASK;
        packet.mtu = qp->attributes.path_mtu;
        packet.max_rd_atomic = qp->attributes.max_rd_atomic;
        packet.opcode = wqe->opcode;
        packet.length = fetches(wqe->opcode) ? wqe->length : data_bytes;
        packet.immediate = wqe->immediate;
        packet.rkey = wqe->rkey;
        packet.address = wqe->remote_address + qp->bytes_written;
        packet.compare = wqe->compare;
        packet.swap = wqe->swap;
        if (data_bytes > 0)
            memcpy(packet.data, wqe->data + qp->bytes_written, data_bytes);
        if (!send_packet(qp->requester, data_bytes)) {
            qp->requester_is_full = errno == EAGAIN;
            if (!qp->requester_is_full)
                fail_qp(qp, IBV_WC_RETRY_EXC_ERR);
            return;
        }
        qp->bytes_written = packet.is_partial ? qp->bytes_written + data_bytes : 0;
        qp->transmitted += !packet.is_partial;
        count(SENDS_OF_MOCK1, wqe->opcode == IBV_WR_SEND_WITH_IMM && is_on_mock1(qp));
    }
}

/* A send or a write gets one empty response, and a read as many as its data needs. */
static void take_responses(struct qp *qp)
{
    while (qp->completed + qp->unheard < qp->transmitted) {
        ssize_t received = recv(qp->requester, &packet, sizeof packet, 0);
        if (received < 0 && errno == EAGAIN)
            return;
        /* The peer closed with our requests unread, but its responses may still be waiting. */
        if (received < 0 && errno == ECONNRESET)
            continue;
        if (received <= 0 || packet.status != IBV_WC_SUCCESS)
            return fail_qp(qp, received <= 0 ? IBV_WC_RETRY_EXC_ERR : packet.status);
        qp->is_cut |= is_cut_due();
        struct wqe *wqe = &qp->ring[(qp->completed + qp->unheard) % qp->size];
        if (fetches(wqe->opcode)) {
            if (!qp->is_cut)
                memcpy(wqe->data + qp->bytes_read, packet.data, packet.length);
            count(READ_BYTES, packet.length);
            count(READ_BY_MOCK1, is_on_mock1(qp) ? packet.length : 0);
            qp->bytes_read += packet.length;
            if (qp->bytes_read < wqe->length)
                continue;
            qp->bytes_read = 0;
        }
        if (qp->is_cut)
            qp->unheard++;
        else
            complete_send(qp, IBV_WC_SUCCESS);
    }
    /* As after a real time-out, none of its packets is still on its way. */
    if (qp->is_cut)
        fail_qp(qp, IBV_WC_RETRY_EXC_ERR);
}

static void hang_up(struct qp *qp)
{
    close(qp->responder);
    qp->responder = -1;
    qp->response.is_pending = false;
}

static void *remote_memory(struct qp *qp, uint32_t rkey, uint64_t address, uint32_t length, int access)
{
    REQUIRE(qp->attributes.qp_access_flags & access, "the queue pair forbids the peer's access");
    REQUIRE(find_mr(qp->base.context, rkey, address, length, access),
            "the peer accesses memory that is not registered for it");
    return (void *)(uintptr_t)address;
}

/* Sends the next packet of the pending response, and returns whether it could. */
static bool respond(struct qp *qp)
{
    packet.status = qp->response.status;
    packet.length = qp->response.length < PACKET_BYTES ? qp->response.length : PACKET_BYTES;
    if (qp->response.is_atomic)
        memcpy(packet.data, &qp->response.found, packet.length);
    else if (packet.length > 0)
        memcpy(packet.data,
               remote_memory(qp, qp->response.rkey, qp->response.address, packet.length,
                             IBV_ACCESS_REMOTE_READ),
               packet.length);
    if (!send_packet(qp->responder, packet.length)) {
        if (errno != EAGAIN)
            hang_up(qp);
        return false;
    }
    qp->response.address += packet.length;
    qp->response.length -= packet.length;
    qp->response.is_pending = qp->response.length > 0;
    return true;
}

static void check_request(struct qp *qp)
{
    struct ibv_qp_attr *own = &qp->attributes;
    REQUIRE(packet.source == own->dest_qp_num, "the queue pairs are not each other's peers");
    REQUIRE(packet.psn == own->rq_psn, "the two ends have different PSNs");
    REQUIRE(packet.mtu == own->path_mtu, "the two ends have different MTUs");
    REQUIRE(packet.max_rd_atomic <= own->max_dest_rd_atomic, "the peer may read too much at once");
    REQUIRE(packet.length <= provider->max_msg_sz, "the peer exceeds our max_msg_sz");
    own->rq_psn = (own->rq_psn + !packet.is_partial) & PSN_MASK;
}

/* As on most adapters, it is not atomic with the processor's instructions. */
static void compare_and_swap(struct qp *qp)
{
    volatile uint64_t *word = remote_memory(qp, packet.rkey, packet.address, sizeof *word,
                                            IBV_ACCESS_REMOTE_ATOMIC);
    qp->response.found = *word;
    if (qp->response.found == packet.compare)
        *word = packet.swap;
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    qp->response.length = sizeof *word;
    count(ATOMICS, 1);
}

/* Carries out the next request, and returns whether there was one that could be. */
static bool take_request(struct qp *qp)
{
    struct srq *srq = (struct srq *)qp->base.srq;
    ssize_t received = recv(qp->responder, &packet, HEADER_BYTES, MSG_PEEK);
    if (received <= 0) {
        if (received == 0 || errno != EAGAIN)
            hang_up(qp);
        return false;
    }
    /* Leaving a send in the socket has the effect of RNR NAKs with endless retries. */
    bool was_rnr = qp->is_rnr;
    qp->is_rnr = packet.opcode == IBV_WR_SEND_WITH_IMM && srq->head == srq->tail;
    if (qp->is_rnr) {
        count(RNR_NAKS, !was_rnr);
        return false;
    }
    if (recv(qp->responder, &packet, sizeof packet, 0) <= 0) {
        hang_up(qp);
        return false;
    }
    check_request(qp);
    qp->response.is_pending = !packet.is_partial;
    qp->response.is_atomic = packet.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    qp->response.status = IBV_WC_SUCCESS;
    qp->response.length = 0;
    if (packet.opcode == IBV_WR_SEND_WITH_IMM) {
        count(SENDS, 1);
        count(SENT_BYTES, packet.length);
        complete_receive(qp, packet.data, packet.length, packet.immediate);
    } else if (packet.opcode == IBV_WR_RDMA_WRITE) {
        count(WRITTEN_BYTES, packet.length);
        memcpy(remote_memory(qp, packet.rkey, packet.address, packet.length, IBV_ACCESS_REMOTE_WRITE),
               packet.data, packet.length);
    } else if (qp->response.is_atomic) {
        compare_and_swap(qp);
    } else if (has_fault("read-denied")) {
        qp->response.status = IBV_WC_REM_ACCESS_ERR;
    } else {
        REQUIRE(packet.opcode == IBV_WR_RDMA_READ, "the mock has no such opcode");
        qp->response.address = packet.address;
        qp->response.length = packet.length;
        qp->response.rkey = packet.rkey;
    }
    return true;
}

/* Does all that a queue pair can do now, and fills in the two sockets for which it then waits. */
static void serve(struct qp *qp, struct pollfd waits[2])
{
    waits[0].fd = waits[1].fd = -1;
    if (qp->base.state != IBV_QPS_RTR && qp->base.state != IBV_QPS_RTS)
        return;
    if (qp->responder < 0)
        qp->responder = above_stdio(accept4(qp->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    while (qp->responder >= 0 && (qp->response.is_pending ? respond(qp) : take_request(qp)))
        continue;
    take_responses(qp);
    transmit(qp);
    if (qp->base.state == IBV_QPS_ERR)
        return;

    if (qp->responder < 0)
        waits[0] = (struct pollfd){qp->listener, POLLIN, 0};
    else if (!qp->is_rnr)
        waits[0] = (struct pollfd){qp->responder, qp->response.is_pending ? POLLOUT : POLLIN, 0};
    /* An idle requester is watched too, unless its peer is gone, since ibv_post_send may transmit. */
    waits[1] = (struct pollfd){qp->requester, POLLIN | (qp->requester_is_full ? POLLOUT : 0), 0};
    if (qp->completed == qp->tail && poll(&waits[1], 1, 0) > 0)
        waits[1].fd = -1;
}

/* A failed queue pair answers nothing, which its peer learns after a while. Returns whether that is
 * still to come. */
static bool time_out(struct qp *qp)
{
    if (qp->base.state != IBV_QPS_ERR || qp->responder < 0)
        return false;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!qp->time_out_ms)
        qp->time_out_ms = ms + TIME_OUT_MS;
    if (ms >= qp->time_out_ms)
        hang_up(qp);
    return true;
}

static void *run_adapter(void *unused)
{
    static struct pollfd waits[1 + 2 * MAX_QPS];
    for (;;) {
        eventfd_t rings;
        eventfd_read(doorbell, &rings);
        waits[0] = (struct pollfd){doorbell, POLLIN, 0};
        int length = 1, limit = -1;
        pthread_mutex_lock(&mutex);
        for (struct qp *qp = all_qps; qp; qp = qp->next, length += 2) {
            REQUIRE(length < 2 * MAX_QPS, "the mock has no room for more queue pairs");
            serve(qp, &waits[length]);
            limit = time_out(qp) ? TIME_OUT_MS : limit;
        }
        pthread_mutex_unlock(&mutex);
        poll(waits, length, limit);
    }
    return unused;
}

void start_adapter(void)
{
    doorbell = above_stdio(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_adapter, NULL) == 0, "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Whether a send is waiting for a receive buffer, for tests/programs/rdma.c. */
long mock_verbs_srq_is_full(void)
{
    bool is_full = false;
    pthread_mutex_lock(&mutex);
    for (struct qp *qp = all_qps; qp; qp = qp->next)
        is_full |= qp->is_rnr;
    pthread_mutex_unlock(&mutex);
    return is_full;
}
