/* The main function of a program that runs the one scenario that its argument names. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, next, previous;

struct scenario {
    const char *name;
    void (*run)(void);
    int thread_level;
};

#define SCENARIO(function) {#function, function, MPI_THREAD_SINGLE}

/* The list ends with a null name. */
static int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    while (scenario->name && (argc != 2 || strcmp(scenario->name, argv[1]) != 0))
        scenario++;
    if (!scenario->name) {
        fprintf(stderr, "%s: no such scenario\n", argv[0]);
        return 2;
    }
    int provided;
    MPI_Init_thread(&argc, &argv, scenario->thread_level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    scenario->run();
    MPI_Finalize();
    if (rank == 0)
        puts("finished");
    return 0;
}
