/* Planted behaviour for the scheduler's tests. The first argument names the case. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

static int cpus[2];
static char **arguments;

static long cpu_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 * MS + used.tv_nsec;
}

static __attribute__((noinline)) void burn(long ns) {
    for (long end = cpu_ns() + ns; cpu_ns() < end;) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
}

static void pin(int index) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpus[index], &set);
    sched_setaffinity(0, sizeof set, &set);
}

static pthread_t start(void *(*body)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, body, (void *)argument);
    return thread;
}

static void name(const char *text) {
    pthread_setname_np(pthread_self(), text);
}

static void *work(void *ms) {
    name("worker");
    burn((long)ms * MS / 2);
    usleep(30000);
    burn((long)ms * MS / 2);
    printf("%ld\n", cpu_ns());
    return NULL;
}

static void *spin(void *ms) {
    burn((long)ms * MS);
    return NULL;
}

static void *hop(void *count) {
    name("hopper");
    for (long i = 1; i <= (long)count; i++) {
        burn(MS / 5);
        pin(i % 2);
    }
    return NULL;
}

static void *linger(void *done) {
    name("lingerer");
    burn(60 * MS);
    *(volatile int *)done = 1;
    pause();
    return NULL;
}

static void *run_command(void *unused) {
    execvp(arguments[0], arguments);
    return unused;
}

static int requests[2][2];
static int replies[2][2];

static void *serve(void *rounds) {
    name("server");
    pin(1);
    char byte;
    for (long i = 0; i < 2 * (long)rounds && read(requests[i % 2][0], &byte, 1) == 1; i++) {
        burn(i % 2 ? 6 * MS : 2 * MS);
        if (write(replies[i % 2][1], &byte, 1) != 1)
            break;
    }
    return NULL;
}

static void *ask(void *index) {
    name(index ? "heavy" : "light");
    char byte = 0;
    for (int i = 0; i < 10; i++) {
        if (write(requests[(long)index][1], &byte, 1) != 1 || read(replies[(long)index][0], &byte, 1) != 1)
            break;
    }
    return NULL;
}

static void clients(void) {
    pin(0);
    if (pipe(requests[0]) || pipe(requests[1]) || pipe(replies[0]) || pipe(replies[1]))
        exit(1);
    pthread_t threads[] = {start(serve, 10), start(ask, 0), start(ask, 1)};
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *yield(void *count) {
    for (long i = 0; i < (long)count; i++)
        sched_yield();
    return NULL;
}

static void together(void *(*body)(void *), long argument, long count) {
    pthread_t threads[16];
    pin(0);
    for (long i = 0; i < count; i++)
        threads[i] = start(body, argument);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *bounce(void *count) {
    static int turn;
    int side = __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED);
    char byte = 0;
    for (long i = 0; i < (long)count; i++) {
        if (side)
            syscall(SYS_write, requests[0][1], &byte, 1);
        syscall(SYS_read, requests[side][0], &byte, 1);
        if (!side)
            syscall(SYS_write, requests[1][1], &byte, 1);
    }
    return NULL;
}

/* Switches many times while its parent, the collector, is stopped. */
static void flood(long count) {
    if (pipe(requests[0]) || pipe(requests[1]))
        exit(1);
    kill(getppid(), SIGSTOP);
    together(bounce, count, 2);
    kill(getppid(), SIGCONT);
}

static void hog(long count) {
    alarm(5);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10}) != 0)
        exit(77);
    together(yield, count, 2);
}

static void refuse_perf_events(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
}

int main(int argc, char **argv) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    }
    const char *which = argv[1];
    long number = argc > 2 ? atol(argv[2]) : 0;
    arguments = argv + 2;
    if (!strcmp(which, "work")) {
        together(work, number, 1);
    } else if (!strcmp(which, "spin")) {
        together(spin, 240 / number, number);
    } else if (!strcmp(which, "hop")) {
        together(hop, number, 1);
    } else if (!strcmp(which, "clients")) {
        clients();
    } else if (!strcmp(which, "flood")) {
        flood(number);
    } else if (!strcmp(which, "hog")) {
        hog(number);
    } else if (!strcmp(which, "exec")) {
        together(run_command, 0, 1);
    } else if (!strcmp(which, "refuse")) {
        refuse_perf_events();
        run_command(NULL);
    } else {
        static volatile int done;
        start(linger, (long)&done);
        while (!done)
            usleep(1000);
        usleep(50000);
        if (number)
            raise((int)number);
    }
    return 0;
}
