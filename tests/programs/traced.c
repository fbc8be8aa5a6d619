/* Programs with a known history. */
#include "scenarios.h"

#include <signal.h>

/* Once rank 1 is there, rank 0 computes and then sends it 3 KiB in three messages. The answer
 * has 8 bytes. */
static void conversation(void)
{
    static char data[1024];
    MPI_Comm_set_name(WORLD, "</script><img src=x onerror=\"document.title='markup'\">\\");
    if (rank == 0) {
        MPI_Recv(data, 0, MPI_CHAR, 1, 8, WORLD, IGNORE);
        usleep(200000);
        for (int i = 0; i < 3; i++)
            MPI_Send(data, sizeof data, MPI_CHAR, 1, i, WORLD);
        MPI_Recv(data, 8, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    } else if (rank == 1) {
        MPI_Request requests[2];
        static char more[2][1024];
        MPI_Send(data, 0, MPI_CHAR, 0, 8, WORLD);
        MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, WORLD, IGNORE);
        for (int i = 0; i < 2; i++)
            MPI_Irecv(more[i], sizeof data, MPI_CHAR, 0, 1 + i, WORLD, &requests[i]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Send(data, 8, MPI_CHAR, 0, 9, WORLD);
    }
}

static void chatter(void)
{
    for (int i = 0; i < 20000; i++)
        if (rank == 0)
            MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        else if (rank == 1)
            MPI_Recv(&next, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

static void dies_after_waiting(void)
{
    if (rank == 0) {
        usleep(300000);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
        raise(SIGKILL);
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(conversation), SCENARIO(chatter), SCENARIO(dies_after_waiting), {0},
    };
    return run_scenario(scenarios, argc, argv);
}
