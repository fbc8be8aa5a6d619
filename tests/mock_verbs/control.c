/* How a test steers the mock and sees what it did. */
#include "mock.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>

/* Longer than the library waits for a probe. */
enum { STOP_SECONDS = 9 };

static const char *directory, *stop_at;
static char *cuts;
static uint64_t *counters;

void misuse(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "mock verbs: misuse: %s\n", text);
    abort();
}

void open_controls(void)
{
    directory = getenv("MOCK_VERBS_DIR");
    stop_at = getenv("MOCK_VERBS_STOP");
    cuts = getenv("MOCK_VERBS_CUT");
    REQUIRE(directory, "MOCK_VERBS_DIR is not set");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/counters", directory);
    int file = open(path, O_RDWR | O_CLOEXEC);
    counters = mmap(NULL, COUNTERS * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(counters != MAP_FAILED, "cannot map %s", path);
    close(file);
}

void count(enum counter counter, uint64_t amount)
{
    __atomic_fetch_add(&counters[counter], amount, __ATOMIC_RELAXED);
}

bool has_fault(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return access(path, F_OK) == 0;
}

/* Counts a response. */
bool is_cut_due(void)
{
    static long responses;
    char *rest;
    if (!cuts || ++responses != strtol(cuts, &rest, 10))
        return false;
    cuts = *rest ? rest + 1 : NULL;
    return true;
}

/* Returns whether the process was stopped. */
bool stop_if_asked(const char *verb)
{
    if (!stop_at || strcmp(stop_at, verb) != 0)
        return false;
    stop_at = NULL;
    timer_t timer;
    struct sigevent resume = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value.tv_sec = STOP_SECONDS};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &resume, &timer) == 0, "cannot make a timer");
    timer_settime(timer, 0, &when, NULL);
    raise(SIGSTOP);
    return true;
}
