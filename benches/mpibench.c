/* A portable MPI benchmark that checks its payloads.
 *
 * Usage: mpirun -n N mpibench [SECONDS NAME:SIZE...]
 *
 * Prints a line "NAME:SIZE VALUE" for each. For the cases of cases.h the value is microseconds
 * per operation, measured for about SECONDS. With no arguments it only starts and ends.
 * If there are two ranks and a file "mpibench.line", they also print "line-NAME:SIZE VALUE": the
 * microseconds that a bare cache line of that file took between them just then, unless that changed
 * during the case. Create the file, empty, only if both run under one kernel.
 */
#define _POSIX_C_SOURCE 200809L
#include "cases.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 5, TRIPS = 20, COUNTER_GAP = 32 };

/* The slowest rank's time, so that all ranks decide alike what to do next. */
static double time_batch(const struct bench_case *c, long steps)
{
    static word step;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime(), slowest;
    for (long i = 0; i < steps; i++)
        c->step(step++);
    double elapsed = MPI_Wtime() - start;
    MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Batches grow until one takes a fair share of the time, which also warms everything up. The
 * result is their median. A slow library gets fewer and shorter batches, not more time. */
static double microseconds(const struct bench_case *c, long case_size, double seconds)
{
    begin_case(c, case_size);
    run.thorough = 1;
    time_batch(c, 1);
    run.thorough = 0;

    double per_step[BATCHES], spent = 0;
    int batches = 0;
    for (long steps = 1; batches < BATCHES && spent < 2 * seconds;) {
        double elapsed = time_batch(c, steps);
        if (elapsed < seconds / (2 * BATCHES)) {
            /* Any earlier batch of this length was slow by accident. */
            steps *= elapsed < seconds / (20 * BATCHES) ? 8 : 2;
            batches = 0;
            spent = 0;
        } else {
            per_step[batches++] = elapsed / steps;
            spent += elapsed;
        }
    }
    qsort(per_step, batches, sizeof *per_step, ascending);
    double result = per_step[(batches - 1) / 2] / run.operations * 1e6;
    end_case();
    return result;
}

static double over_ranks(double value, MPI_Op op)
{
    double result;
    MPI_Allreduce(&value, &result, 1, MPI_DOUBLE, op, WORLD);
    return result;
}

static double processor_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* The percentage of a core that a rank uses while it waits this long for a message. */
static double idle_percent(long seconds)
{
    double before = processor_seconds();
    if (rank == 0) {
        sleep(seconds);
        send_words(NULL, 0, 0);
    } else if (rank == 1) {
        receive_words(NULL, 0, 0);
    }
    return over_ranks(rank == 1 ? 100 * (processor_seconds() - before) / seconds : 0, MPI_MAX);
}

/* The ranks' peak memory in all, when this many messages of 4 bytes wait for their receiver. */
static double flood_mib(long messages)
{
    if (rank == 0) {
        for (int i = 0; i < messages; i++)
            MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        send_words(NULL, 0, 1);
    } else if (rank == 1) {
        receive_words(NULL, 0, 1);
        for (int i = 0, value; i < messages; i++) {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            require(value == i, "wrong data");
        }
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return over_ranks(usage.ru_maxrss / 1024.0, MPI_SUM);
}

/* The largest or the sum of the ranks' shares of memory after an all-to-all of this many bytes a
 * pair. A shared page is divided among its users. */
static double share_mib(long bytes, MPI_Op op)
{
    char *out = touched(size * bytes), *in = touched(size * bytes), line[256];
    MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
    MPI_Barrier(WORLD);
    FILE *maps = fopen("/proc/self/smaps_rollup", "r");
    require(maps != NULL, "cannot read /proc/self/smaps_rollup");
    double kib = -1;
    while (fgets(line, sizeof line, maps) && sscanf(line, "Pss: %lf", &kib) != 1)
        continue;
    require(kib >= 0, "/proc/self/smaps_rollup has no Pss");
    fclose(maps);
    free(out);
    free(in);
    return over_ranks(kib / 1024, op);
}

/* Two counters on lines of their own, or null if there is no file for them. */
static volatile long *shared_counters(void)
{
    size_t bytes = 2 * COUNTER_GAP * sizeof(long);
    int file = open("mpibench.line", O_RDWR);
    if (file < 0)
        return NULL;
    require(ftruncate(file, bytes) == 0, "cannot extend mpibench.line");
    long *counters = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(counters != MAP_FAILED, "cannot map mpibench.line");
    close(file);
    counters[rank * COUNTER_GAP] = 0;
    MPI_Barrier(WORLD);
    return counters;
}

/* How far apart the two ranks' cores are, in microseconds, or 0 if they seem to have only one. */
static double cache_line(volatile long *counters)
{
    volatile long *own = &counters[rank * COUNTER_GAP], *other = &counters[!rank * COUNTER_GAP];
    double best = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = MPI_Wtime();
        for (int trip = 0; trip < TRIPS; trip++) {
            long turn = *own + 1;
            if (rank == 0)
                *own = turn;
            for (int spins = 1; *other < turn; spins++)
                if (spins % 10000 == 0)
                    sched_yield();
            if (rank == 1)
                *own = turn;
        }
        double time = (MPI_Wtime() - start) / (2 * TRIPS) * 1e6;
        if (time < 1 && (best == 0 || time < best))
            best = time;
    }
    return best;
}

static double measure(const char *name, long case_size, double seconds)
{
    run.name = name;
    if (strcmp(name, "idle") == 0)
        return idle_percent(case_size);
    if (strcmp(name, "flood") == 0)
        return flood_mib(case_size);
    if (strcmp(name, "share") == 0)
        return share_mib(case_size, MPI_MAX);
    if (strcmp(name, "total") == 0)
        return share_mib(case_size, MPI_SUM);
    const struct bench_case *c = cases;
    while (c->name && strcmp(c->name, name) != 0)
        c++;
    require(c->name != NULL, "there is no such case");
    return microseconds(c, case_size, seconds);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    run.name = "line";
    volatile long *counters = argc > 2 && size == 2 ? shared_counters() : NULL;
    for (int i = 2; i < argc; i++) {
        char name[32];
        long case_size;
        run.name = argv[i];
        require(sscanf(argv[i], "%31[a-z]:%ld", name, &case_size) == 2, "expected NAME:SIZE");
        require(atof(argv[1]) > 0, "expected a number of seconds first");
        double before = counters ? cache_line(counters) : 0;
        double value = measure(name, case_size, atof(argv[1]));
        double after = counters ? cache_line(counters) : 0;
        if (rank == 0) {
            printf("%s %.6g\n", argv[i], value);
            if (before < 2 * after && after < 2 * before)
                printf("line-%s %.6g\n", argv[i], (before + after) / 2);
            fflush(stdout);
        }
    }
    MPI_Finalize();
    return 0;
}
