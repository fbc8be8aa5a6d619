/* The verbs that query the device, and that create, change and destroy its objects. */
#include "mock.h"

#include <sys/eventfd.h>

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
const struct provider *provider;
struct qp *all_qps;

static struct ibv_device devices[DEVICES] = {{.name = "mock0"}, {.name = "mock1"}};
static struct mr *all_mrs;
static uint64_t pinned_bytes, registrations;

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    REQUIRE(memory, "out of memory");
    return memory;
}

static void *create(struct ibv_context *context, size_t bytes)
{
    __atomic_fetch_add(&((struct context *)context)->objects, 1, __ATOMIC_RELAXED);
    return allocate(bytes);
}

/* Every object starts with its context. */
static int destroy(void *object)
{
    __atomic_fetch_sub(&(*(struct context **)object)->objects, 1, __ATOMIC_RELAXED);
    free(object);
    return 0;
}

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

/* Gives the true size of a queue, or 0 to refuse it, and writes back what the provider tells. */
static uint32_t grant(uint32_t *asked, uint32_t limit)
{
    uint32_t size = *asked < limit ? *asked : limit;
    if (provider->sizing == HIDES)
        return size;
    if (provider->sizing != CLAMPS && *asked > limit)
        return 0;
    if (provider->sizing == ROUNDS_UP)
        while (size & (size - 1))
            size += size & -size;
    return *asked = size;
}

/* Real descriptors of libibverbs take the lowest free number too, and cannot be moved. */
static int open_descriptor(int flags)
{
    int descriptor = eventfd(0, EFD_CLOEXEC | flags);
    REQUIRE(descriptor > STDERR_FILENO, "a descriptor of the device got number %d", descriptor);
    return descriptor;
}

int ibv_fork_init(void)
{
    return find_provider(getenv("MOCK_VERBS_PROVIDER"))->fork_init_fails ? EINVAL : 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    bool is_needed = find_provider(getenv("MOCK_VERBS_PROVIDER"))->needs_fork_init;
    return is_needed ? IBV_FORK_DISABLED : IBV_FORK_UNNEEDED;
}

struct ibv_device **ibv_get_device_list(int *length)
{
    struct ibv_device **list = allocate((DEVICES + 1) * sizeof *list);
    for (*length = 0; *length < DEVICES; ++*length)
        list[*length] = &devices[*length];
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }

const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    static bool is_open[DEVICES];
    struct context *context = allocate(sizeof *context);
    context->index = device - devices;
    REQUIRE(!is_open[context->index], "the device is opened twice");
    is_open[context->index] = true;
    context->base.device = device;
    context->base.ops = queue_ops;
    context->base.cmd_fd = open_descriptor(0);
    if (!provider) {
        provider = find_provider(getenv("MOCK_VERBS_PROVIDER"));
        open_controls();
        start_adapter();
    }
    return &context->base;
}

int ibv_close_device(struct ibv_context *context)
{
    int objects = ((struct context *)context)->objects;
    REQUIRE(objects == 0, "the device is closed with %d objects left", objects);
    close(context->cmd_fd);
    free(context);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    (void)context;
    bool tells = provider->sizing != CLAMPS;
    *attributes = (struct ibv_device_attr){
        .max_mr_size = provider->max_mr_size ? provider->max_mr_size : UINT64_MAX,
        .max_qp_wr = tells ? provider->max_qp_wr : INT32_MAX,
        .max_cqe = tells ? provider->max_cqe : INT32_MAX,
        .max_srq_wr = tells ? provider->max_srq_wr : INT32_MAX,
        .max_srq = provider->max_srq_wr > 0 ? 1024 : 0,
        .max_qp_rd_atom = provider->max_qp_rd_atom,
        .max_qp_init_rd_atom = provider->max_qp_init_rd_atom,
        .atomic_cap = provider->lacks_atomics ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA,
        .max_sge = 1,
        .max_srq_sge = 1,
        .phys_port_cnt = 1,
    };
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out)
{
    (void)context;
    REQUIRE(port == 1, "there is no port %d", port);
    struct ibv_port_attr attributes = {
        .state = has_fault("port-down") ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = provider->mtu,
        .max_msg_sz = provider->max_msg_sz,
        .flags = provider->is_roce || provider->is_virtual_function ? IBV_QPF_GRH_REQUIRED : 0,
    };
    /* The older struct ends after the flags. */
    memcpy(out, &attributes, offsetof(struct ibv_port_attr, flags) + 1);
    return 0;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
        return "retries exceeded";
    case IBV_WC_REM_ACCESS_ERR:
        return "remote access error";
    case IBV_WC_WR_FLUSH_ERR:
        return "flushed";
    default:
        misuse("no completion had status %d", status);
    }
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = create(context, sizeof *pd);
    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    REQUIRE(((struct context *)pd->context)->objects == 1, "a protection domain is freed while in use");
    return destroy(pd);
}

/* In place of the kernel's VmPin, for tests/programs/rdma.c. */
long mock_verbs_pinned_kib(void) { return __atomic_load_n(&pinned_bytes, __ATOMIC_RELAXED) >> 10; }

long mock_verbs_registrations(void) { return __atomic_load_n(&registrations, __ATOMIC_RELAXED); }

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access)
{
    static uint32_t last_key;
    REQUIRE(length > 0, "a memory region is empty");
    REQUIRE(!provider->max_mr_size || length <= provider->max_mr_size,
            "a memory region of %zu bytes exceeds max_mr_size", length);
    struct mr *mr = NULL;
    pthread_mutex_lock(&mutex);
    if (!provider->max_pinned || pinned_bytes + length <= provider->max_pinned) {
        mr = create(pd->context, sizeof *mr);
        /* The keys differ, so that one cannot stand in for the other. */
        mr->base = (struct ibv_mr){pd->context, pd, address, length, 0, last_key + 1, last_key + 2};
        last_key += 2;
        mr->access = access;
        mr->next = all_mrs;
        all_mrs = mr;
        pinned_bytes += length;
        registrations++;
    }
    pthread_mutex_unlock(&mutex);
    return mr ? &mr->base : refuse(ENOMEM);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                                unsigned access)
{
    REQUIRE(iova == (uintptr_t)address, "a region is not addressed as it is mapped");
    REQUIRE(!(access & IBV_ACCESS_RELAXED_ORDERING) != !(access & IBV_ACCESS_REMOTE_WRITE),
            "relaxed ordering suits all memory but that which peers write");
    REQUIRE(!(access & IBV_ACCESS_REMOTE_ATOMIC && provider->lacks_atomics), "there are no atomics");
    return ibv_reg_mr(pd, address, length, access);
}

int ibv_dereg_mr(struct ibv_mr *base)
{
    struct mr *mr = (struct mr *)base, **link = &all_mrs;
    pthread_mutex_lock(&mutex);
    REQUIRE(mr->users == 0, "memory is deregistered under %d work requests", mr->users);
    while (*link != mr)
        link = &(*link)->next;
    *link = mr->next;
    pinned_bytes -= base->length;
    pthread_mutex_unlock(&mutex);
    return destroy(mr);
}

/* NULL unless the key's region covers the bytes and allows the access. */
struct mr *find_mr(struct ibv_context *context, uint32_t key, uint64_t address, uint32_t length,
                   int access)
{
    for (struct mr *mr = all_mrs; mr; mr = mr->next) {
        uint64_t start = (uintptr_t)mr->base.addr;
        if (key == (access & ~IBV_ACCESS_LOCAL_WRITE ? mr->base.rkey : mr->base.lkey) &&
            mr->base.context == context &&
            start <= address && address + length <= start + mr->base.length &&
            (mr->access & access) == access)
            return mr;
    }
    return NULL;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = create(context, sizeof *channel);
    channel->context = context;
    channel->fd = open_descriptor(EFD_SEMAPHORE);
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    REQUIRE(channel->refcnt == 0, "a completion channel is destroyed before its queue");
    close(channel->fd);
    return destroy(channel);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *tag,
                             struct ibv_comp_channel *channel, int vector)
{
    struct context *owner = (struct context *)context;
    REQUIRE(entries > 0 && vector == 0 && channel && !owner->cq, "a bad completion queue");
    uint32_t told = entries, size = grant(&told, provider->max_cqe);
    if (size == 0)
        return refuse(EINVAL);
    struct cq *cq = owner->cq = create(context, sizeof *cq);
    cq->base = (struct ibv_cq){context, channel, tag, .cqe = told};
    cq->size = size;
    cq->ring = allocate(size * sizeof *cq->ring);
    channel->refcnt++;
    return &cq->base;
}

int ibv_destroy_cq(struct ibv_cq *base)
{
    struct cq *cq = (struct cq *)base;
    REQUIRE(cq->users == 0, "a completion queue is destroyed before its queue pairs");
    REQUIRE(cq->unacknowledged_events == 0, "an unacknowledged event would hang ibv_destroy_cq");
    base->channel->refcnt--;
    free(cq->ring);
    return destroy(cq);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **tag)
{
    struct cq *only = ((struct context *)channel->context)->cq;
    eventfd_t one;
    if (eventfd_read(channel->fd, &one) != 0)
        return -1;
    __atomic_fetch_add(&only->unacknowledged_events, 1, __ATOMIC_RELAXED);
    *cq = &only->base;
    *tag = only->base.cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *base, unsigned events)
{
    struct cq *cq = (struct cq *)base;
    REQUIRE(__atomic_sub_fetch(&cq->unacknowledged_events, events, __ATOMIC_RELAXED) >= 0,
            "more events are acknowledged than were taken");
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
    if (provider->max_srq_wr == 0)
        return refuse(EOPNOTSUPP);
    uint32_t size = grant(&init->attr.max_wr, provider->max_srq_wr);
    if (size == 0 || init->attr.max_sge != 1)
        return refuse(EINVAL);
    struct srq *srq = create(pd->context, sizeof *srq);
    srq->base.context = pd->context;
    srq->size = size;
    srq->ring = allocate(size * sizeof *srq->ring);
    return &srq->base;
}

int ibv_destroy_srq(struct ibv_srq *base)
{
    struct srq *srq = (struct srq *)base;
    REQUIRE(srq->users == 0, "an SRQ is destroyed before its queue pairs");
    free(srq->ring);
    return destroy(srq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
    REQUIRE(init->qp_type == IBV_QPT_RC && init->srq && init->send_cq == init->recv_cq &&
                !init->sq_sig_all,
            "the mock has no such queue pair");
    struct ibv_qp_cap *cap = &init->cap;
    if (provider->overwrites_inline)
        cap->max_inline_data = provider->max_inline;
    uint32_t size = grant(&cap->max_send_wr, provider->max_qp_wr);
    if (size == 0 || cap->max_send_sge != 1 || cap->max_inline_data > provider->max_inline)
        return refuse(EINVAL);
    if (provider->sizing == ROUNDS_UP)
        grant(&cap->max_inline_data, provider->max_inline);

    struct qp *qp = create(pd->context, sizeof *qp);
    qp->base = (struct ibv_qp){pd->context, .pd = pd, .send_cq = init->send_cq, .srq = init->srq};
    qp->max_inline = cap->max_inline_data;
    qp->size = size;
    qp->ring = allocate(size * sizeof *qp->ring);
    pthread_mutex_lock(&mutex);
    listen_for_peer(qp);
    ((struct cq *)init->send_cq)->users++;
    ((struct srq *)init->srq)->users++;
    qp->next = all_qps;
    all_qps = qp;
    pthread_mutex_unlock(&mutex);
    return &qp->base;
}

static void check_address(const struct ibv_ah_attr *address)
{
    REQUIRE(address->port_num == 1, "the address names port %d", address->port_num);
    REQUIRE(provider->is_roce || address->dlid == LID, "there is no LID %d", address->dlid);
    REQUIRE(address->is_global || !(provider->is_roce || provider->is_virtual_function),
            "the port needs a global route header");
    REQUIRE(!address->is_global || (address->grh.hop_limit && address->grh.dgid.global.interface_id),
            "the global route header is incomplete");
}

int ibv_modify_qp(struct ibv_qp *base, struct ibv_qp_attr *to, int mask)
{
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                        IBV_QP_MAX_QP_RD_ATOMIC,
    };
    struct qp *qp = (struct qp *)base;
    struct ibv_qp_attr *own = &qp->attributes;
    pthread_mutex_lock(&mutex);
    if (to->qp_state == IBV_QPS_ERR && mask == IBV_QP_STATE) {
        fail_qp(qp, IBV_WC_WR_FLUSH_ERR);
        pthread_mutex_unlock(&mutex);
        return 0;
    }
    REQUIRE(to->qp_state == base->state + 1 && to->qp_state <= IBV_QPS_RTS &&
                mask == (IBV_QP_STATE | masks[to->qp_state]),
            "a bad transition from state %d to %d", base->state, to->qp_state);
    if (to->qp_state == IBV_QPS_INIT) {
        REQUIRE(to->port_num == 1, "there is no port %d", to->port_num);
        own->qp_access_flags = to->qp_access_flags;
        own->pkey_index = to->pkey_index;
    } else if (to->qp_state == IBV_QPS_RTR) {
        check_address(&to->ah_attr);
        if (getenv("MOCK_VERBS_SHOW"))
            printf("pkey index %d, GID index %d, service level %d, traffic class %d\n",
                   own->pkey_index, to->ah_attr.grh.sgid_index, to->ah_attr.sl,
                   to->ah_attr.grh.traffic_class);
        REQUIRE(IBV_MTU_256 <= to->path_mtu && to->path_mtu <= provider->mtu, "a bad MTU");
        REQUIRE(to->max_dest_rd_atomic <= provider->max_qp_rd_atom, "max_qp_rd_atom is exceeded");
        own->path_mtu = to->path_mtu;
        own->dest_qp_num = to->dest_qp_num;
        own->rq_psn = to->rq_psn;
        own->max_dest_rd_atomic = to->max_dest_rd_atomic;
        connect_to_peer(qp);
    } else {
        REQUIRE(to->max_rd_atomic <= provider->max_qp_init_rd_atom,
                "max_qp_init_rd_atom is exceeded");
        REQUIRE(to->sq_psn <= PSN_MASK, "the PSN has more than 24 bits");
        REQUIRE(to->rnr_retry == 7, "a full SRQ would break the connection");
        own->sq_psn = to->sq_psn;
        own->max_rd_atomic = to->max_rd_atomic;
    }
    base->state = to->qp_state;
    pthread_mutex_unlock(&mutex);
    wake_adapter();
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *base)
{
    struct qp *qp = (struct qp *)base, **link = &all_qps;
    struct cq *cq = (struct cq *)base->send_cq;
    pthread_mutex_lock(&mutex);
    while (*link != qp)
        link = &(*link)->next;
    *link = qp->next;
    while (qp->completed < qp->tail)
        release(&qp->ring[qp->completed++ % qp->size]);
    /* As with rxe and hfi1, its completions stay in the queue. */
    for (uint64_t i = cq->head; i < cq->tail; i++)
        if (cq->ring[i % cq->size].sender == qp)
            cq->ring[i % cq->size].sender = NULL;
    cq->users--;
    ((struct srq *)base->srq)->users--;
    close(qp->listener);
    close(qp->requester);
    close(qp->responder);
    pthread_mutex_unlock(&mutex);
    wake_adapter();
    free(qp->ring);
    return destroy(qp);
}
