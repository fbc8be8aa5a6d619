/* Buffered sends, and the buffers of MPI 4.1: automatic, per communicator, and flushed. */
#include "p2p.h"

enum { MESSAGES = 3, ROOM = MESSAGES * (LARGE + MPI_BSEND_OVERHEAD) };

/* Each rank sends before it receives, and at once overwrites what it sent. */
static void send_all(int tag)
{
    unsigned char *out = test_alloc(LARGE);
    for (int i = 0; i < MESSAGES; i++) {
        fill(out, LARGE, i);
        MPI_Bsend(out, LARGE, MPI_BYTE, next(), tag, WORLD);
    }
    memset(out, 0, LARGE);
    free(out);
}

static void receive_all(int tag)
{
    for (int i = 0; i < MESSAGES; i++)
        recv_payload(LARGE, i, previous(), tag);
}

/* A buffer of exactly the documented size will do, at any address. */
static void exact_fit(void)
{
    char *memory = test_alloc(ROOM + 1);
    MPI_Buffer_attach(memory + 1, ROOM);
    send_all(1);
    receive_all(1);
    void *detached = NULL;
    int bytes = -1;
    MPI_Buffer_detach(&detached, &bytes);
    CHECK(detached == memory + 1 && bytes == ROOM);
    free(memory);
}

static void detach_waits_and_space_is_reused(void)
{
    int bytes = LARGE + MPI_BSEND_OVERHEAD;
    unsigned char *buffer = test_alloc(bytes), *out = filled(LARGE, 2);
    MPI_Buffer_attach(buffer, bytes);
    for (int round = 0; round < 4; round++)
        if (is_sender()) {
            MPI_Request request;
            MPI_Ibsend(out, LARGE, MPI_BYTE, partner(), 2, WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            signal_to(partner());
            if (round < 3)
                await_signal(partner());
        } else if (is_receiver()) {
            await_signal(partner());
            sleep_ms(round == 3 ? 10 : 0);
            recv_payload(LARGE, 2, partner(), 2);
            if (round < 3)
                signal_to(partner());
        }
    MPI_Buffer_detach(&buffer, &bytes);
    memset(buffer, 0, bytes);
    free(buffer);
    free(out);
}

static void too_little_room(void)
{
    int bytes = 1000 + MPI_BSEND_OVERHEAD;
    unsigned char *buffer = test_alloc(bytes), *out = test_alloc(LARGE);
    CHECK_CLASS(MPI_Bsend(out, LARGE, MPI_BYTE, next(), 3, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_attach(buffer, bytes);
    CHECK_CLASS(MPI_Bsend(out, LARGE, MPI_BYTE, next(), 3, WORLD), MPI_ERR_BUFFER);
    if (on_shimpi())
        CHECK_CLASS(MPI_Buffer_attach(out, LARGE), MPI_ERR_BUFFER);
    MPI_Buffer_detach(&buffer, &bytes);
    free(buffer);
    free(out);
}

#if HAS_MPI_4_1
static void automatic_buffer(void)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    send_all(4);
    MPI_Request flush;
    MPI_Buffer_iflush(&flush);
    receive_all(4);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    void *detached = NULL;
    int bytes;
    MPI_Buffer_detach(&detached, &bytes);
    CHECK(detached == MPI_BUFFER_AUTOMATIC);
}

/* After a flush the whole buffer is free again, and still attached. */
static void flushed_buffer(void)
{
    void *buffer = test_alloc(ROOM), *detached = NULL;
    MPI_Count bytes = -1;
    MPI_Buffer_attach_c(buffer, ROOM);
    for (int round = 0; round < 2; round++) {
        send_all(5);
        receive_all(5);
        MPI_Buffer_flush();
    }
    MPI_Buffer_detach_c(&detached, &bytes);
    CHECK(detached == buffer && bytes == ROOM);
    free(buffer);
}

/* The communicator's buffer is used, not the process's, which is too small. */
static void buffer_of_a_communicator(void)
{
    static char small[MPI_BSEND_OVERHEAD + 8];
    void *buffer = test_alloc(ROOM), *detached = NULL;
    int bytes = -1;
    MPI_Buffer_attach(small, sizeof small);
    MPI_Comm_attach_buffer(WORLD, buffer, ROOM);
    send_all(6);
    MPI_Request flush;
    MPI_Comm_iflush_buffer(WORLD, &flush);
    receive_all(6);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    send_all(6);
    receive_all(6);
    MPI_Comm_flush_buffer(WORLD);
    MPI_Comm_detach_buffer(WORLD, &detached, &bytes);
    CHECK(detached == buffer && bytes == ROOM);

    MPI_Count large_bytes = -1;
    MPI_Comm_attach_buffer_c(WORLD, buffer, ROOM);
    MPI_Comm_detach_buffer_c(WORLD, &detached, &large_bytes);
    CHECK_EQ(large_bytes, ROOM);
    CHECK_CLASS(MPI_Bsend(buffer, LARGE, MPI_BYTE, next(), 6, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_detach(&detached, &bytes);
    CHECK(detached == small);
    free(buffer);
}
#endif

/* MPI_Finalize delivers what is still in the buffer. */
static void left_attached(void)
{
    static char buffer[ROOM];
    MPI_Buffer_attach(buffer, ROOM);
    if (is_sender()) {
        send_all(7);
    } else if (is_receiver()) {
        sleep_ms(10);
        receive_all(7);
    }
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    exact_fit();
    detach_waits_and_space_is_reused();
    too_little_room();
#if HAS_MPI_4_1
    automatic_buffer();
    flushed_buffer();
    buffer_of_a_communicator();
#endif
    left_attached();
    return test_end();
}
