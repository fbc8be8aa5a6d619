/* A rank may fork, run other programs and take signals, with messages in flight. */
#include "p2p.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void children_come_and_go(void)
{
    unsigned char *out = filled(LARGE, rank);
    MPI_Request request;
    MPI_Isend(out, LARGE, MPI_BYTE, next(), 0, WORLD, &request);

    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        /* The child has its own copy, and leaving through exit() is not its rank's end. */
        memset(out, 0, LARGE);
        exit(3);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    status = system("exit 4");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 4);

    recv_payload(LARGE, previous(), previous(), 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(out);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
    (void)signal;
    alarms = 1;
}

static void signals_interrupt_a_wait(void)
{
    if (is_sender()) {
        sleep_ms(30);
        send_payload(LARGE, 1, partner(), 1);
    } else if (is_receiver()) {
        /* With no SA_RESTART, system calls inside MPI fail with EINTR. */
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
        recv_payload(LARGE, 1, partner(), 1);
        while (!alarms)
            pause();
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    }
}

int main(int argc, char **argv)
{
    test_begin(&argc, &argv);
    children_come_and_go();
    signals_interrupt_a_wait();
    return test_end();
}
