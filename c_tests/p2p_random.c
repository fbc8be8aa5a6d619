/* Seeded random traffic between all ranks at once. Every rank draws the whole schedule, so each
 * knows what it must receive, and in which order from each source. */
#include "p2p.h"

enum { ROUNDS = 8, MESSAGES = 120, TAGS = 4 };

static unsigned draw(unsigned below)
{
    static unsigned long long state = 20250101;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(state >> 33) % below;
}

struct message {
    int from, to, tag, bytes, synchronous, any_tag;
    unsigned char *out, *in;
};

static void one_round(void)
{
    struct message messages[MESSAGES];
    for (struct message *m = messages; m < messages + MESSAGES; m++) {
        *m = (struct message){0};
        m->from = draw(size);
        m->to = draw(size);
        m->tag = draw(TAGS);
        m->bytes = draw(1u << draw(19));
        m->synchronous = draw(4) == 0;
        m->any_tag = draw(3) == 0;
    }

    /* Sends and receives each keep their order, but interleave at random. */
    MPI_Request sends[MESSAGES], receives[MESSAGES];
    for (int sent = 0, posted = 0; sent < MESSAGES || posted < MESSAGES;) {
        if (posted == MESSAGES || (sent < MESSAGES && draw(2))) {
            struct message *m = &messages[sent];
            sends[sent] = MPI_REQUEST_NULL;
            if (m->from == rank) {
                m->out = filled(m->bytes, sent);
                (m->synchronous ? MPI_Issend : MPI_Isend)(m->out, m->bytes, MPI_BYTE, m->to, m->tag,
                                                          WORLD, &sends[sent]);
            }
            sent++;
        } else {
            struct message *m = &messages[posted];
            receives[posted] = MPI_REQUEST_NULL;
            if (m->to == rank) {
                m->in = test_alloc(m->bytes);
                MPI_Irecv(m->in, m->bytes, MPI_BYTE, m->from, m->any_tag ? MPI_ANY_TAG : m->tag,
                          WORLD, &receives[posted]);
            }
            posted++;
        }
    }

    for (;;) {
        int i;
        MPI_Status status;
        MPI_Waitany(MESSAGES, receives, &i, &status);
        if (i == MPI_UNDEFINED)
            break;
        CHECK_STATUS(status, messages[i].from, messages[i].tag, messages[i].bytes);
        CHECK(holds(messages[i].in, messages[i].bytes, i));
        free(messages[i].in);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        free(messages[i].out);
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    for (int round = 0; round < ROUNDS; round++)
        one_round();
    return test_end();
}
