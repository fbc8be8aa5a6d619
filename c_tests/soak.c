/* Seeded random messages, collectives and pauses, with every word checked.
 *
 * Usage: soak [SECONDS [SEED]]. With no arguments it does a few rounds; `make soak` runs it longer.
 * All ranks draw the same schedule. A message's contents follow from its sender and its number in
 * that sender's sequence, so one that is lost, repeated, reordered or damaged fails the check.
 */
#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <stdint.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define WORD MPI_UINT64_T
typedef uint64_t word;

enum { FEW_ROUNDS = 60, BURST = 40, WORD_BITS = 19, MOST_WORDS = 1 << WORD_BITS };

static word state = 1, *sent_to, *received_from, messages, bytes;

static word mix(word x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
    return x ^ x >> 29;
}

static int draw(int below) { return (int)(mix(state++) % (word)below); }

/* Every magnitude turns up, and the small ones most often. */
static int draw_length(void) { return draw(1 << draw(1 + draw(WORD_BITS + 1))); }

static word *words(size_t count) { return test_alloc(count * sizeof(word)); }

static word *write_words(word *data, int count, word seed)
{
    for (int i = 0; i < count; i++)
        data[i] = seed + (word)i * 0x10001;
    return data;
}

static void check_words(const word *data, int count, word seed)
{
    word difference = 0;
    for (int i = 0; i < count; i++)
        difference |= data[i] ^ (seed + (word)i * 0x10001);
    CHECK(difference == 0);
    messages++;
    bytes += count * sizeof(word);
}

static word *next_message(int to, int count)
{
    return write_words(words(count), count, mix(sent_to[to]++ << 16 | (word)rank));
}

static void check_next_message(word *data, const MPI_Status *status)
{
    int count, from = status->MPI_SOURCE;
    MPI_Get_count(status, WORD, &count);
    CHECK_EQ(count % 1000, status->MPI_TAG);
    check_words(data, count, mix(received_from[from]++ << 16 | (word)from));
}

/* Messages between any ranks, received from any source: posted early, or else one by one. */
static void burst(word *scratch)
{
    MPI_Request sends[BURST], receives[BURST];
    MPI_Status statuses[BURST];
    word *out[BURST], *in[BURST];
    int sending = 0, expected = 0, early = draw(2);
    for (int left = draw(BURST); left >= 0; left--) {
        int from = draw(size), to = draw(size), count = draw_length(), synchronous = draw(8) == 0;
        if (to == rank && early) {
            in[expected] = words(count);
            MPI_Irecv(in[expected], count, WORD, from, MPI_ANY_TAG, WORLD, &receives[expected]);
        }
        expected += to == rank;
        if (from == rank) {
            out[sending] = next_message(to, count);
            (synchronous ? MPI_Issend : MPI_Isend)(out[sending], count, WORD, to, count % 1000,
                                                   WORLD, &sends[sending]);
            sending++;
        }
    }
    MPI_Waitall(early ? expected : 0, receives, statuses);
    for (int i = 0; i < expected; i++) {
        if (!early)
            MPI_Recv(scratch, MOST_WORDS, WORD, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &statuses[i]);
        check_next_message(early ? in[i] : scratch, &statuses[i]);
        free(early ? in[i] : NULL);
    }
    MPI_Waitall(sending, sends, statuses);
    while (sending > 0)
        free(out[--sending]);
    /* A wildcard must not catch the next round's messages. */
    if (!early)
        MPI_Barrier(WORLD);
}

static void shifts(word *scratch)
{
    for (int left = draw(BURST); left >= 0; left--) {
        int distance = draw(size), count = draw_length(), to = (rank + distance) % size;
        word *out = next_message(to, count);
        MPI_Status status;
        MPI_Sendrecv(out, count, WORD, to, count % 1000, scratch, MOST_WORDS, WORD,
                     (rank + size - distance) % size, MPI_ANY_TAG, WORLD, &status);
        check_next_message(scratch, &status);
        free(out);
    }
}

static void broadcasts(word *scratch)
{
    int root = draw(size);
    for (int left = draw(BURST); left >= 0; left--) {
        int count = draw_length();
        if (rank == root)
            write_words(scratch, count, state);
        MPI_Bcast(scratch, count, WORD, root, WORLD);
        check_words(scratch, count, state);
    }
}

static void sum(word *scratch)
{
    int count = draw_length(), holder = draw(size);
    write_words(scratch, count, state);
    for (int i = 0; i < count; i++)
        scratch[i] = rank == holder ? scratch[i] - (word)(size - 1) * i : (word)i;
    MPI_Allreduce(MPI_IN_PLACE, scratch, count, WORD, MPI_SUM, WORLD);
    check_words(scratch, count, state);
}

static void transposition(word *scratch)
{
    int count = draw_length() / size;
    word *out = words((size_t)size * count);
    for (int to = 0; to < size; to++)
        write_words(out + to * count, count, mix(state + rank * size + to));
    MPI_Alltoall(out, count, WORD, scratch, count, WORD, WORLD);
    for (int from = 0; from < size; from++)
        check_words(scratch + from * count, count, mix(state + from * size + rank));
    free(out);
}

/* Some pauses are long enough for the other ranks to fall asleep. */
static void pause_one_rank(void)
{
    struct timespec time = {0, 1000L << draw(15)};
    if (draw(size) == rank)
        nanosleep(&time, NULL);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    double end = MPI_Wtime() + (argc > 1 ? atof(argv[1]) : 0);
    state = mix(argc > 2 ? strtoull(argv[2], NULL, 10) : 1);
    sent_to = memset(words(size), 0, size * sizeof(word));
    received_from = memset(words(size), 0, size * sizeof(word));
    word *scratch = words(MOST_WORDS);

    void (*const kinds[])(word *) = {burst, burst, shifts, broadcasts, sum, transposition};
    for (int going = 1; going;) {
        for (int round = 0; round < FEW_ROUNDS; round++) {
            kinds[draw(sizeof kinds / sizeof *kinds)](scratch);
            if (draw(16) == 0)
                pause_one_rank();
        }
        going = MPI_Wtime() < end;
        MPI_Bcast(&going, 1, MPI_INT, 0, WORLD);
    }

    word own[2] = {messages, bytes}, totals[2];
    MPI_Reduce(own, totals, 2, WORD, MPI_SUM, 0, WORLD);
    if (rank == 0)
        printf("checked %.0f messages, %.1f GiB\n", (double)totals[0], totals[1] / 1073741824.0);
    free(scratch);
    free(sent_to);
    free(received_from);
    return test_end();
}
