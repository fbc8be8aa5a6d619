/* Runs a command and prints its milliseconds. It runs inside the command's namespaces, so that
 * making them is not counted, and times a second run, which does not share the cores with the
 * kernel's clearing up after the job before. */
#define _POSIX_C_SOURCE 200809L
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

int main(int argc, char **argv)
{
    struct timespec start, end;
    pid_t child;
    int status;
    for (int run = 0; run < 2; run++) {
        clock_gettime(CLOCK_MONOTONIC, &start);
        if (argc < 2 || posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
            waitpid(child, &status, 0) != child || status != 0) {
            fputs("stopwatch: the command failed\n", stderr);
            return 1;
        }
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("elapsed %.6g\n", (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6);
    return 0;
}
