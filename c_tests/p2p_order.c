/* Messages do not overtake, whatever their lengths and modes, and whatever the wildcards. */
#include "p2p.h"

enum { MESSAGES = 24, TAGS = 3, DEEP = 2000 };

static int length_of(int i)
{
    static const int lengths[] = {LARGE / 3, 1, 9000, 0, 200, 40000, SMALL};
    return lengths[i % LENGTH(lengths)];
}

/* Receive i matches message i and many later ones, so only order decides. */
static void mixed_lengths_and_wildcards(int receive_first)
{
    unsigned char *out[MESSAGES], *in[MESSAGES];
    MPI_Request sends[MESSAGES], receives[MESSAGES];
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < MESSAGES; i++) {
            int tag = i % TAGS;
            if (pass == receive_first) {
                out[i] = filled(length_of(i), i);
                (i % 5 ? MPI_Isend : MPI_Issend)(out[i], length_of(i), MPI_BYTE, next(), tag,
                                                 MPI_COMM_WORLD, &sends[i]);
            } else {
                in[i] = test_alloc(LARGE / 3);
                MPI_Irecv(in[i], LARGE / 3, MPI_BYTE, i & 1 ? MPI_ANY_SOURCE : previous(),
                          i & 2 ? MPI_ANY_TAG : tag, WORLD, &receives[i]);
            }
        }
        if (pass == 0 && !receive_first)
            MPI_Sendrecv(NULL, 0, MPI_BYTE, next(), SIGNAL_TAG, NULL, 0, MPI_BYTE, previous(),
                         SIGNAL_TAG, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Status statuses[MESSAGES];
    MPI_Waitall(MESSAGES, receives, statuses);
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_STATUS(statuses[i], previous(), i % TAGS, length_of(i));
        CHECK(holds(in[i], length_of(i), i));
        free(out[i]);
        free(in[i]);
    }
}

static void blocking_receive_queues_behind_earlier_ones(void)
{
    int first = -1;
    MPI_Request request;
    MPI_Irecv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &request);
    send_int(1, next(), 5);
    send_int(2, next(), 5);
    CHECK_EQ(recv_int(previous(), 5), 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(first, 1);
}

/* Every other message is picked out by its tag, last first. A wildcard gets the rest in order. */
static void deep_queue_of_messages(void)
{
    static int values[DEEP];
    static MPI_Request requests[DEEP];
    for (int i = 0; i < DEEP; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, next(), i, WORLD, &requests[i]);
    }
    for (int i = DEEP - 1; i >= 0; i -= 2)
        CHECK_EQ(recv_int(i % 3 ? previous() : MPI_ANY_SOURCE, i), i);
    for (int i = 0; i < DEEP; i += 2)
        CHECK_EQ(recv_int(previous(), MPI_ANY_TAG), i);
    MPI_Waitall(DEEP, requests, MPI_STATUSES_IGNORE);
}

static void deep_queue_of_receives(void)
{
    static int values[DEEP];
    static MPI_Request requests[DEEP];
    for (int i = 0; i < DEEP; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, i % 3 ? previous() : MPI_ANY_SOURCE, i / 2, WORLD,
                  &requests[i]);
    for (int tag = DEEP / 2 - 1; tag >= 0; tag--) {
        send_int(2 * tag, next(), tag);
        send_int(2 * tag + 1, next(), tag);
    }
    MPI_Waitall(DEEP, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < DEEP; i++)
        CHECK_EQ(values[i], i);
}

static void many_senders_each_in_order(void)
{
    enum { EACH = 300 };
    if (rank != 0) {
        for (int i = 0; i < EACH; i++)
            send_int(i, 0, i % TAGS);
        return;
    }
    int *expected = test_alloc(size * sizeof *expected);
    for (int i = 0; i < EACH * (size - 1); i++) {
        int value;
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQ(value, expected[status.MPI_SOURCE]++);
        CHECK_EQ(status.MPI_TAG, value % TAGS);
    }
    free(expected);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    /* Until these end, each rank hears only from the previous one. */
    mixed_lengths_and_wildcards(0);
    mixed_lengths_and_wildcards(1);
    blocking_receive_queues_behind_earlier_ones();
    deep_queue_of_messages();
    deep_queue_of_receives();
    /* Once this has gone all the way round, no rank has a wildcard receive left. */
    for (int step = 0; step < size; step++) {
        signal_to(next());
        await_signal(previous());
    }
    many_senders_each_in_order();
    return test_end();
}
