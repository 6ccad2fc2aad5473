#include "run/child.h"

#include "model/error.h"
#include "run/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int handled_signals[] = {SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGHUP,
                                      SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ, SIGCONT};
static struct sigaction original_actions[G_N_ELEMENTS(handled_signals)];

static Pool *volatile pool_to_wake;
static volatile pid_t running_child;
static Relay relay;
static sem_t signalled;
static volatile sig_atomic_t childless_signal; /* the last that came with no child to pass it on to */
static volatile sig_atomic_t interruption;
static ChildSignals news;
static void (*volatile on_end_request)(void);

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    if (number == SIGCONT) {
        __atomic_store_n(&news.was_continued, true, __ATOMIC_RELAXED);
    } else if (number != SIGCHLD && number != SIGPIPE && number != SIGXFSZ) {
        bool asks_to_end = number != SIGUSR1 && number != SIGUSR2;
        if (asks_to_end && number != SIGHUP && (!running_child || info->si_pid != running_child))
            interruption = number;
        if (!running_child)
            childless_signal = number;
        relay_pass(&relay, info, running_child);
        /* This ends a pause, so the child must have the signal first. */
        if (asks_to_end) {
            __atomic_store_n(&news.asked_to_end, true, __ATOMIC_RELAXED);
            if (on_end_request)
                on_end_request();
        }
    }
    if (pool_to_wake)
        pool_wake(pool_to_wake);
    sem_post(&signalled);
    errno = saved_errno;
}

void child_take_signals(void) {
    childless_signal = interruption = 0;
    sem_init(&signalled, 0, 0);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
        sigaction(handled_signals[i], NULL, &original_actions[i]);
        if (original_actions[i].sa_handler != SIG_IGN || handled_signals[i] == SIGCHLD)
            sigaction(handled_signals[i], &action, NULL);
    }
}

void child_restore_signals(void) {
    pool_to_wake = NULL;
    on_end_request = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++)
        sigaction(handled_signals[i], &original_actions[i], NULL);
    relay_end(&relay);
}

gboolean child_find(const char *command, char *path, size_t size, GError **error) {
    if (weft_find_program(command, path, size))
        return TRUE;
    if (!strchr(command, '/')) {
        gboolean is_here = g_file_test(command, G_FILE_TEST_IS_REGULAR) && access(command, X_OK) == 0;
        g_set_error(error, WEFT_ERROR, ERROR_NO_COMMAND, "%s: command not found%s", command,
                    is_here ? "; for the one in this directory, start its name with ./" : "");
    } else if (access(command, F_OK) != 0) {
        g_set_error(error, WEFT_ERROR, ERROR_NO_COMMAND, "cannot run %s: %s", command, g_strerror(errno));
    } else {
        g_set_error(error, WEFT_ERROR, ERROR_CANNOT_EXECUTE, "cannot run %s: it is not an executable file",
                    command);
    }
    return FALSE;
}

/* Returns the child's pid, or -1 with errno set. */
static pid_t spawn(char *const *argv, char *const *environment, const sigset_t *mask) {
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = fork();
    int failure = errno;
    if (pid == 0) {
        child_restore_signals();
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvpe(argv[0], argv, environment);
        failure = errno;
        _exit(write(report[1], &failure, sizeof failure) < 0 ? 127 : 126);
    }
    close(report[1]);
    if (pid > 0 && read(report[0], &failure, sizeof failure) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    errno = failure;
    return pid;
}

static gboolean start(Child *child, char *const *argv, char *const *environment, Pool *pool, GError **error) {
    /* Orphans become this process's children, so that it knows when the last descendant is gone. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    *child = (Child){.pid = spawn(argv, environment, &mask)};
    if (child->pid < 0)
        g_set_error(error, WEFT_ERROR, errno == ENOENT ? ERROR_NO_COMMAND : ERROR_CANNOT_EXECUTE,
                    "cannot run %s: %s", argv[0],
                    errno == ENOENT ? "its interpreter or loader is missing" : g_strerror(errno));
    running_child = MAX(child->pid, 0);
    /* Any sooner, and it could take a signal that came before the child for one that the child has had. */
    if (running_child)
        relay_start(&relay);
    if (running_child && childless_signal)
        kill(running_child, childless_signal);
    childless_signal = 0;
    pool_to_wake = pool;
    sigdelset(&mask, SIGCHLD);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return child->pid > 0;
}

gboolean child_launch(Child *child, char *const *argv, const Launch *launch, Pool *pool, GError **error) {
    /* Inside another recording, this one takes over. */
    g_auto(GStrv) inherited = g_environ_unsetenv(g_get_environ(), POOL_VARIABLE);
    g_autofree void *storage = g_malloc(weft_launch_environment_bytes(launch, inherited));
    return start(child, argv, weft_launch_environment(launch, inherited, storage), pool, error);
}

void child_wake_on_signals(Pool *pool) {
    pool_to_wake = pool;
}

void child_on_end_request(void (*handler)(void)) {
    on_end_request = handler;
}

/* A child that has ended, left unreaped; 0 if all are running, and -1 if there are none. */
static pid_t find_ended(siginfo_t *info) {
    *info = (siginfo_t){0};
    return waitid(P_ALL, 0, info, WEXITED | WNOHANG | WNOWAIT) == 0 ? info->si_pid : -1;
}

/* A shell takes its terminal back only when its own child stops, so Weft stops when the command stops itself.
 */
static void follow_stop(const Child *child) {
    siginfo_t info = {0};
    if (child->ended || waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG) != 0 || info.si_pid == 0 ||
        (info.si_status != SIGTSTP && info.si_status != SIGTTIN && info.si_status != SIGTTOU))
        return;
    raise(info.si_status);
    kill(child->pid, SIGCONT);
}

void child_poll(Child *child, Collector *collector) {
    int status;
    pid_t pid;
    for (siginfo_t info; (pid = find_ended(&info)) > 0;) {
        if (collector)
            collector_see_off(collector, pid, info.si_code == CLD_EXITED ? 0 : info.si_status);
        /* Once it is reaped, its pid can go to any process. */
        if (pid == running_child)
            running_child = 0;
        if (waitpid(pid, &status, WNOHANG) == child->pid && !child->ended) {
            child->ended = true;
            child->wait_status = status;
        }
    }
    child->descendants_left = pid == 0;
    follow_stop(child);
}

void child_await(Child *child, bool descendants_too) {
    for (child_poll(child, NULL);
         !child->ended || (descendants_too && child->descendants_left && !childless_signal);
         child_poll(child, NULL))
        sem_wait(&signalled);
}

ChildSignals child_take_news(void) {
    return (ChildSignals){__atomic_exchange_n(&news.asked_to_end, false, __ATOMIC_RELAXED),
                          __atomic_exchange_n(&news.was_continued, false, __ATOMIC_RELAXED)};
}

int child_interruption(void) {
    return interruption;
}

bool child_stop_requested(void) {
    return childless_signal;
}
