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
        usleep(600000);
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

static void ends_in_deadlock(void)
{
    conversation();
    MPI_Barrier(WORLD);
    MPI_Recv(NULL, 0, MPI_INT, next, 99, WORLD, IGNORE);
}

static void two_lines(void)
{
    for (int i = 0; i < 2000; i++) {
        MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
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

/* Makes rank 1 late for the next call. */
static void late(void)
{
    MPI_Barrier(WORLD);
    if (rank == 1)
        usleep(60000);
}

static void latecomer(void)
{
    MPI_Request request;
    MPI_Comm copy;
    MPI_Win window;
    int *memory, data[2] = {0};
    late();
    MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, WORLD);
    late();
    MPI_Ibcast(data, 1, MPI_INT, 1, WORLD, &request);
    MPI_Wait(&request, IGNORE);
    late();
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_free(&copy);
    MPI_Win_allocate(sizeof data, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    if (rank == 0) {
        MPI_Put(&data[0], 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Get(&data[1], 1, MPI_INT, 1, 1, 1, MPI_INT, window);
    }
    late();
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    late();
    MPI_Sendrecv(&data[0], 1, MPI_INT, next, 0, &data[1], 1, MPI_INT, previous, 0, WORLD, IGNORE);
}

static void spawns(void)
{
    MPI_Comm others;
    char program[4096] = "", *arguments[] = {"spawns", NULL};
    MPI_Comm_get_parent(&others);
    if (others != MPI_COMM_NULL)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, others);
    else if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) {
        MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, WORLD, &others, MPI_ERRCODES_IGNORE);
        for (int child = 0; child < 2; child++)
            MPI_Recv(&next, 1, MPI_INT, child, 0, others, IGNORE);
    }
    MPI_Comm_disconnect(&others);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(conversation), SCENARIO(chatter), SCENARIO(dies_after_waiting),
        SCENARIO(latecomer), SCENARIO(spawns), SCENARIO(two_lines),
        SCENARIO(ends_in_deadlock), {0},
    };
    return run_scenario(scenarios, argc, argv);
}
