/* Lengths on both sides of any threshold, at odd addresses, arriving before and after their
 * receive. Nothing outside a message may be written. */
#include "p2p.h"

enum { MARGIN = 16, EVERY_LENGTH_UP_TO = 140, LONGEST = 1 << 20 };

static void exchange(int bytes, int receive_first)
{
    int out_skew = bytes % 7, in_skew = MARGIN + bytes % 5;
    unsigned char *out = test_alloc(out_skew + bytes), *in = test_alloc(in_skew + bytes + MARGIN);
    fill(out + out_skew, bytes, rank + bytes);

    MPI_Request request;
    MPI_Status status;
    if (receive_first) {
        MPI_Irecv(in + in_skew, bytes + MARGIN, MPI_BYTE, previous(), 0, WORLD, &request);
        MPI_Send(out + out_skew, bytes, MPI_BYTE, next(), 0, WORLD);
        MPI_Wait(&request, &status);
    } else {
        MPI_Isend(out + out_skew, bytes, MPI_BYTE, next(), 0, WORLD, &request);
        MPI_Probe(previous(), 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in + in_skew, bytes + MARGIN, MPI_BYTE, previous(), 0, WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    CHECK_STATUS(status, previous(), 0, bytes);
    CHECK(holds(in + in_skew, bytes, previous() + bytes));
    CHECK(is_zero(in, in_skew) && is_zero(in + in_skew + bytes, MARGIN));
    free(out);
    free(in);
}

/* A blocking receive that is already waiting may take a path of its own. */
static void ping_pong(int bytes)
{
    if (is_sender()) {
        send_payload(bytes, bytes, partner(), 1);
        recv_payload(bytes, bytes + 1, partner(), 1);
    } else if (is_receiver()) {
        recv_payload(bytes, bytes, partner(), 1);
        send_payload(bytes, bytes + 1, partner(), 1);
    }
}

static void every_way(int bytes)
{
    exchange(bytes, 0);
    exchange(bytes, 1);
    ping_pong(bytes);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    for (int bytes = 0; bytes <= EVERY_LENGTH_UP_TO; bytes++)
        every_way(bytes);
    for (int power = 256; power < LONGEST / 2; power *= 2)
        for (int bytes = power - 1; bytes <= power + 1; bytes++)
            every_way(bytes);
    every_way(LONGEST + 3);
    return test_end();
}
