/* Nothing in a signal says whether it went to a process or to its group. So a witness, which is a process
 * that blocks every signal, waits in the group and is asked whether it has the same one pending. The kernel
 * serves a group's newest members first, so it has by then.
 *
 * `kill $(pidof weft)` or `pkill -f weft` reaches that witness too, but not the child. A second witness
 * outside the group tells these apart. Its pid lies between the first's and this process's, so it has the
 * signal in time whichever way the sender goes through the list.
 */
#include "run/relay.h"

#include "collect/pids.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NO_SENDER = -1,
    PATIENCE_S = 1
};

/* Answers each number with the sender of that signal, if it is pending. */
static G_NORETURN void testify(int line) {
    pids_detach_helper("signal-witness", line);
    for (int number; read(STDIN_FILENO, &number, sizeof number) > 0;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        siginfo_t info;
        pid_t sender = sigtimedwait(&wanted, &info, &(struct timespec){0}) > 0 ? info.si_pid : NO_SENDER;
        send(STDIN_FILENO, &sender, sizeof sender, MSG_NOSIGNAL);
    }
    _exit(0);
}

static Witness start_witness(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (Witness){0};
    pid_t pid = pids_start_helper();
    if (pid == 0)
        testify(ends[1]);
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_S, 0}, sizeof(struct timeval));
    if (pid < 0)
        close(ends[0]);
    return (Witness){MAX(pid, 0), ends[0]};
}

static void end_witness(Witness *witness) {
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, __WCLONE);
    close(witness->line);
    *witness = (Witness){0};
}

static bool has_seen(Witness *witness, const siginfo_t *info) {
    pid_t sender = NO_SENDER;
    /* A late answer would be taken for the next one's. */
    if (witness->pid && (send(witness->line, &info->si_signo, sizeof info->si_signo, MSG_NOSIGNAL) < 0 ||
                         recv(witness->line, &sender, sizeof sender, 0) <= 0))
        end_witness(witness);
    return sender == info->si_pid;
}

void relay_start(Relay *relay) {
    relay->outside = start_witness();
    if (relay->outside.pid && setpgid(relay->outside.pid, 0) == 0)
        relay->inside = start_witness();
}

void relay_end(Relay *relay) {
    end_witness(&relay->inside);
    end_witness(&relay->outside);
}

void relay_pass(Relay *relay, const siginfo_t *info, pid_t child) {
    while (__atomic_test_and_set(&relay->is_busy, __ATOMIC_ACQUIRE))
        sched_yield();
    bool inside = has_seen(&relay->inside, info);
    bool outside = has_seen(&relay->outside, info);
    __atomic_clear(&relay->is_busy, __ATOMIC_RELEASE);
    /* A terminal that hangs up tells only its session's leader. */
    bool is_from_keys = info->si_code == SI_KERNEL && info->si_signo != SIGHUP;
    bool went_to_group = is_from_keys || (inside && !outside);
    if (child > 0 && info->si_pid != child && !(went_to_group && getpgid(child) == getpgrp()))
        kill(child, info->si_signo);
}
