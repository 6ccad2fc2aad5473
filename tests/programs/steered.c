/* Programs to pause, step and keep in a ring. Most run until their standard input ends. */
#include "real_time.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <weft.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static volatile sig_atomic_t handled;

static int input_is_open(void) {
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0;
}

static void say_ready(void) {
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void *tick(void *unused) {
    for (int i = 0; input_is_open(); i++) {
        pthread_mutex_lock(&ledger);
        WEFT_NOTE("tick %d", i);
        pthread_mutex_unlock(&ledger);
        usleep(1000);
    }
    return unused;
}

/* Two processes of two threads. */
static void ticking(char **args) {
    (void)args;
    pid_t child = fork();
    pthread_t thread = start(tick, NULL);
    if (child)
        say_ready();
    tick(NULL);
    pthread_join(thread, NULL);
    CHECK(!child || status_of(child) == 0);
}

static void quiet(char **args) {
    (void)args;
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        WEFT_NOTE("read %c", byte);
}

/* Starts children as fast as it can. */
static void forking(char **args) {
    (void)args;
    say_ready();
    while (input_is_open()) {
        pid_t child = vfork();
        if (child == 0) {
            execl("/bin/sh", "sh", "-c", "/bin/true & /bin/true; wait", NULL);
            _exit(1);
        }
        CHECK(status_of(child) == 0);
    }
}

static void count_signal(int number) {
    (void)number;
    handled++;
}

/* Waits as a shell with job control does, and must hear only of its child's exit. */
static void like_a_shell(char **args) {
    (void)args;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = count_signal}, NULL);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = count_signal}, NULL);
    pid_t child = fork();
    if (child == 0) {
        say_ready();
        quiet(NULL);
        _exit(7 + handled);
    }
    int status = 0;
    CHECK(waitpid(child, &status, WUNTRACED | WCONTINUED) == child);
    printf("exit %d after %d signal\n", WIFEXITED(status) ? WEXITSTATUS(status) : -1, (int)handled);
}

static void has_stopped_child(char **args) {
    (void)args;
    pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP));
    int status = 0;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    say_ready();
    quiet(NULL);
    CHECK(waitpid(child, &status, WNOHANG | WCONTINUED) == 0);
    kill(child, SIGKILL);
}

enum {
    TIMEOUT_MS = 1200,
    BIG_WRITE = 1 << 20
};

static int pipe_ends[2];
static int sockets[2];

static int time_out_in(const char *call) {
    struct timespec timeout = timespec_of(TIMEOUT_MS * MS);
    char byte;
    if (strcmp(call, "epoll_wait") == 0)
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, TIMEOUT_MS) == 0 && errno == EDOM;
    if (strcmp(call, "poll") == 0)
        return poll(NULL, 0, TIMEOUT_MS) == 0;
    if (strcmp(call, "select") == 0)
        return select(0, NULL, NULL, NULL, &(struct timeval){1, (TIMEOUT_MS - 1000) * 1000}) == 0;
    if (strcmp(call, "nanosleep") == 0)
        return nanosleep(&timeout, NULL) == 0;
    if (strcmp(call, "recv") == 0) {
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){100, 0}, sizeof(struct timeval));
        return recv(sockets[0], &byte, 1, 0) == 1;
    }
    if (strcmp(call, "write") == 0) {
        static char data[BIG_WRITE];
        return write(pipe_ends[1], data, sizeof data) == sizeof data;
    }
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGRTMAX);
    return sigtimedwait(&never, NULL, &timeout) == -1 && errno == EAGAIN;
}

static void *wait_in(void *call) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    errno = EDOM;
    int as_alone = time_out_in(call);
    printf("%s %d %d\n", (char *)call, as_alone, (int)((clock_ns(CLOCK_MONOTONIC) - start_ns) / MS));
    return NULL;
}

/* A thread waits in each call named, and prints whether it returned as it would alone, and after how many ms.
 */
static void blocked(char **calls) {
    pthread_t threads[16];
    int count = 0;
    CHECK(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    for (; calls[count]; count++)
        threads[count] = start(wait_in, calls[count]);
    usleep(20000);
    say_ready();
    quiet(NULL);
    CHECK(write(sockets[1], "x", 1) == 1);
    static char data[BIG_WRITE];
    for (ssize_t got = 0, part; got < BIG_WRITE && (part = read(pipe_ends[0], data, sizeof data)) > 0;)
        got += part;
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

static void interrupted(char **args) {
    (void)args;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 60000) == -1 && errno == EINTR &&
          handled);
}

/* STYLE PERIOD_MS CYCLES LATE_CYCLE: a loop in which one cycle, if any, takes three periods. */
static void periodic(char **args) {
    int64_t period_ns = number(args[1]) * MS;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct timespec period = timespec_of(period_ns);
    if (strcmp(args[0], "timerfd") == 0)
        timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    int64_t due_ns = clock_ns(CLOCK_MONOTONIC);
    say_ready();
    for (long cycle = 0; cycle < number(args[2]); cycle++) {
        uint64_t expiries;
        if (strcmp(args[0], "timerfd") == 0)
            CHECK(read(timer, &expiries, sizeof expiries) == sizeof expiries);
        else
            sleep_until(CLOCK_MONOTONIC, due_ns += period_ns);
        if (strcmp(args[0], "probes") == 0)
            WEFT_JOB_BEGIN("control", period_ns);
        for (int i = 0; i < 4000; i++)
            WEFT_NOTE("cycle %ld, sample %ld", cycle, random());
        if (cycle == number(args[3]))
            usleep((useconds_t)(3 * period_ns / 1000));
        if (strcmp(args[0], "probes") == 0)
            WEFT_JOB_END();
    }
}

/* Serves each byte of its input, and takes long over an x. */
static void serving(char **args) {
    (void)args;
    say_ready();
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        for (int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + (byte == 'x') * 400 * MS;
             clock_ns(CLOCK_MONOTONIC) < until_ns;)
            sched_yield();
        say_ready();
    }
}

/* Sets and closes this many timers, while one more runs all along. */
static void timers(char **args) {
    for (long i = 0; i <= number(args[0]); i++) {
        int timer = timerfd_create(CLOCK_MONOTONIC, 0);
        struct timespec period = {i == 0 ? 70 : 90, 0};
        timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
        CHECK(i == 0 || close(timer) == 0);
    }
}

static void passes(char **args) {
    for (int pass = 0; pass < number(args[0]); pass++)
        WEFT_NOTE("pass %d of %s, at %.1f%%", pass, "solver", pass / 10.0);
}

static void *wait_for_ledger(void *unused) {
    weft_thread_name("latecomer");
    pthread_mutex_lock(&ledger);
    pthread_mutex_unlock(&ledger);
    return unused;
}

/* ROUNDS ACTION...: holds a lock that another thread wants, and makes ROUNDS notes before each action. */
static void flood(char **args) {
    WEFT_SCOPE("whole run");
    pthread_mutex_lock(&ledger);
    pthread_t thread = start(wait_for_ledger, NULL);
    /* A flood can be over before the thread first gets a CPU. In glibc, 2 marks a mutex that has a waiter. */
    while (__atomic_load_n(&ledger.__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield();
    long serial = 0;
    for (char **action = args + 1; *action; action++) {
        for (long i = 0; i < number(args[0]); i++) {
            WEFT_SCOPE("round");
            WEFT_NOTE("%ld", serial++);
        }
        if (strcmp(*action, "crash") == 0)
            *(volatile int *)number("0") = 1;
        if (strcmp(*action, "snapshot") == 0)
            weft_snapshot();
        if (strcmp(*action, "rest") == 0)
            usleep(150000);
        if (strcmp(*action, "wait") == 0) {
            say_ready();
            quiet(NULL);
        }
    }
    pthread_mutex_unlock(&ledger);
    pthread_join(thread, NULL);
}

static void *do_nothing(void *unused) {
    return unused;
}

/* Makes and forgets this many locks, and a thread for every hundred. */
static void churn(char **args) {
    for (long i = 0; i < number(args[0]); i++) {
        pthread_mutex_t lock;
        pthread_mutex_init(&lock, NULL);
        pthread_mutex_destroy(&lock);
        if (i % 100 == 0)
            pthread_join(start(do_nothing, NULL), NULL);
        if (i == 20000 || (i > 20000 && i % 50 == 0)) {
            pthread_mutex_lock(&ledger);
            pthread_mutex_unlock(&ledger);
        }
    }
    usleep(1000);
}

SCENARIOS(SCENARIO(ticking), SCENARIO(quiet), SCENARIO(forking), SCENARIO(like_a_shell),
          SCENARIO(has_stopped_child), SCENARIO(blocked), SCENARIO(interrupted), SCENARIO(periodic),
          SCENARIO(serving), SCENARIO(timers), SCENARIO(passes), SCENARIO(flood), SCENARIO(churn))
