/* The four send modes, each blocking, nonblocking and persistent, with int and large counts. */
#include "p2p.h"

enum mode { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
static blocking_send *const blocking[MODES] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
static request_send *const nonblocking[MODES] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
static request_send *const persistent[MODES] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init,
                                                MPI_Rsend_init};

typedef void sender(enum mode, enum form, const void *data, int bytes, int tag, MPI_Request *);

static void send_int_count(enum mode mode, enum form form, const void *data, int bytes, int tag,
                           MPI_Request *request)
{
    if (form == BLOCKING)
        blocking[mode](data, bytes, MPI_BYTE, next(), tag, WORLD);
    else if (form == NONBLOCKING)
        nonblocking[mode](data, bytes, MPI_BYTE, next(), tag, WORLD, request);
    else
        persistent[mode](data, bytes, MPI_BYTE, next(), tag, WORLD, request);
}

#if MPI_VERSION >= 4
static void send_large_count(enum mode mode, enum form form, const void *data, int bytes, int tag,
                             MPI_Request *request)
{
    typedef int blocking_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
    typedef int request_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    static blocking_c *const at_once[MODES] = {MPI_Send_c, MPI_Bsend_c, MPI_Ssend_c, MPI_Rsend_c};
    static request_c *const with_request[FORMS][MODES] = {
        [NONBLOCKING] = {MPI_Isend_c, MPI_Ibsend_c, MPI_Issend_c, MPI_Irsend_c},
        [PERSISTENT] = {MPI_Send_init_c, MPI_Bsend_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c},
    };
    if (form == BLOCKING)
        at_once[mode](data, bytes, MPI_BYTE, next(), tag, WORLD);
    else
        with_request[form][mode](data, bytes, MPI_BYTE, next(), tag, WORLD, request);
}
#endif

static void pass_round_the_ring(sender *send, enum mode mode, enum form form, int bytes)
{
    int tag = 10 * mode + form;
    unsigned char *out = filled(bytes, rank + tag), *in = test_alloc(bytes);
    MPI_Request receiving, sending = MPI_REQUEST_NULL;
    MPI_Irecv(in, bytes, MPI_BYTE, previous(), tag, WORLD, &receiving);
    /* A ready send must know that its receive is posted. */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, previous(), SIGNAL_TAG, NULL, 0, MPI_BYTE, next(), SIGNAL_TAG,
                 WORLD, MPI_STATUS_IGNORE);

    send(mode, form, out, bytes, tag, &sending);
    if (form == PERSISTENT)
        MPI_Start(&sending);
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
    memset(out, 0, bytes);
    if (form == PERSISTENT)
        MPI_Request_free(&sending);
    CHECK(sending == MPI_REQUEST_NULL);

    MPI_Status status = scribbled_status();
    MPI_Wait(&receiving, &status);
    CHECK_STATUS(status, previous(), tag, bytes);
    CHECK(!was_cancelled(&status));
    CHECK(holds(in, bytes, previous() + tag));
    free(out);
    free(in);
}

static void every_mode_and_form(sender *send)
{
    static const int lengths[] = {0, SMALL, LARGE};
    for (int mode = 0; mode < MODES; mode++)
        for (int form = 0; form < FORMS; form++)
            for (int i = 0; i < LENGTH(lengths); i++)
                pass_round_the_ring(send, mode, form, lengths[i]);
}

/* Neither its arrival nor a probe completes a synchronous send: only a receive does. */
static void synchronous_waits_for_its_receive(int bytes)
{
    if (is_sender()) {
        unsigned char *out = filled(bytes, 1);
        MPI_Request request;
        MPI_Issend(out, bytes, MPI_BYTE, partner(), 0, WORLD, &request);
        await_signal(partner());
        CHECK(stays_pending(&request));
        signal_to(partner());
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free(out);
    } else if (is_receiver()) {
        MPI_Probe(partner(), 0, WORLD, MPI_STATUS_IGNORE);
        signal_to(partner());
        await_signal(partner());
        recv_payload(bytes, 1, partner(), 0);
    }
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    int room = 4 * (LARGE + MPI_BSEND_OVERHEAD);
    void *buffer = test_alloc(room);
    MPI_Buffer_attach(buffer, room);
    every_mode_and_form(send_int_count);
#if MPI_VERSION >= 4
    every_mode_and_form(send_large_count);
#endif
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);

    synchronous_waits_for_its_receive(0);
    synchronous_waits_for_its_receive(SMALL);
    synchronous_waits_for_its_receive(LARGE);
    return test_end();
}
