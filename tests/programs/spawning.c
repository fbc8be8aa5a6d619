/* Spawns copies of itself. The first argument names what parents and children then do.
 *
 * Variables change the spawn: CHILD is another program, CHILDREN is their number, and KEY and VALUE
 * are an info key.
 */
#include <dirent.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **arguments;
static int rank, is_child;

static int is(const char *scenario)
{
    return strcmp(arguments[1], scenario) == 0;
}

static const char *variable(const char *name, const char *otherwise)
{
    return getenv(name) ? getenv(name) : otherwise;
}

static MPI_Comm spawn(void)
{
    MPI_Comm children;
    MPI_Info info;
    MPI_Info_create(&info);
    if (getenv("KEY"))
        MPI_Info_set(info, getenv("KEY"), getenv("VALUE"));
    const char *program = variable("CHILD", arguments[0]);
    int count = atoi(variable("CHILDREN", "2"));
    MPI_Comm_spawn(program, arguments + 1, count, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

/* Rank 0 of the parents sends each child a number, and gets back its double. */
static void exchange(MPI_Comm others)
{
    int count, number;
    MPI_Comm_remote_size(others, &count);
    if (is_child) {
        MPI_Recv(&number, 1, MPI_INT, 0, 0, others, MPI_STATUS_IGNORE);
        number *= 2;
        MPI_Send(&number, 1, MPI_INT, 0, 0, others);
    }
    for (int child = 0; child < count && !is_child && rank == 0; child++) {
        MPI_Sendrecv(&child, 1, MPI_INT, child, 0, &number, 1, MPI_INT, child, 0, others, MPI_STATUS_IGNORE);
        if (number != 2 * child)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void introduce(void)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    int length, *universe, is_set;
    MPI_Get_processor_name(host, &length);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &is_set);
    printf("%s %d on %s in %d%s\n", is_child ? "child" : "parent", rank, host,
           is_set ? *universe : 0, variable("SUFFIX", ""));
}

static int entries(const char *path)
{
    int count = 0;
    DIR *directory = opendir(path);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

struct resources {
    long descriptors, threads, mappings, heap;
};

static struct resources resources(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct resources used = {entries("/proc/self/fd"), entries("/proc/self/task"), 0, heap.uordblks + heap.hblkhd};
    char line[8192];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        used.mappings += strstr(line, "-s ") != NULL;
    fclose(maps);
    return used;
}

/* Spawns again and again. The margins are for what opens once, for the last round's thread, which may
 * still be ending, and for the entries of the peer table. */
static void repeat(int rounds)
{
    struct resources before = resources();
    for (int round = 0; round < rounds; round++) {
        MPI_Comm children = spawn();
        exchange(children);
        MPI_Comm_disconnect(&children);
    }
    struct resources after = resources();
    long descriptors = after.descriptors - before.descriptors, threads = after.threads - before.threads;
    long mappings = after.mappings - before.mappings, heap = after.heap - before.heap;
    int leaks = descriptors > 5 || threads > 2 || mappings > 0 || heap > 65536 + 256 * rounds;
    printf("%s: %ld descriptors, %ld threads, %ld mappings and %ld bytes more\n", leaks ? "a leak" : "no leak",
           descriptors, threads, mappings, heap);
}

/* Each thread spawns children of its own. */
static void *spawn_in_thread(void *comm)
{
    MPI_Comm children;
    MPI_Comm_spawn(arguments[0], arguments + 1, 2, MPI_INFO_NULL, 0, *(MPI_Comm *)comm, &children,
                   MPI_ERRCODES_IGNORE);
    exchange(children);
    MPI_Comm_disconnect(&children);
    return NULL;
}

static void spawn_in_threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        pthread_create(&threads[i], NULL, spawn_in_thread, &comms[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

int main(int argc, char **argv)
{
    int provided;
    arguments = argv;
    MPI_Init_thread(&argc, &argv, is("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm others;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&others);
    is_child = others != MPI_COMM_NULL;
    if (!is_child && is("absent") && rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!is_child)
        others = spawn();
    exchange(others);

    int is_culprit = is_child && rank == 1;
    if (is("hello") || is("threads"))
        introduce();
    if (is("crash") && is_culprit)
        raise(SIGKILL);
    if (is("abort") && is_culprit)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (is("deadlock"))
        MPI_Recv(NULL, 0, MPI_INT, 0, 9, others, MPI_STATUS_IGNORE);
    if (is("linger")) {
        printf("pids %d\n", getpid());
        fflush(stdout);
        pause();
    }
    if (is("no_reply") && !is_child)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, others, MPI_STATUS_IGNORE);
    if (is("no_order") && is_child)
        MPI_Probe(0, 9, others, MPI_STATUS_IGNORE);
    if (is("no_root") && is_child)
        MPI_Bcast(&provided, 1, MPI_INT, 0, others);
    if (is("no_reply") || is("no_order") || is("no_root"))
        return MPI_Finalize();
    MPI_Comm_disconnect(&others);

    if (is("threads") && !is_child)
        spawn_in_threads();
    /* Then every child has disconnected. */
    if (is("apart") && is_child)
        MPI_Barrier(MPI_COMM_WORLD);
    if (is("apart") && is_culprit)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (is("apart") && !is_child && getchar() == '\n')
        puts("the parent goes on");
    if (is("rounds") && !is_child) {
        repeat(atoi(argv[2]));
        fflush(stdout);
        getchar();
    }
    MPI_Finalize();
    return is("status") && is_culprit ? 3 : 0;
}
