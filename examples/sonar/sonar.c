/* The launcher: makes the queues and the chart, and runs the four programs on one CPU. */
#include "sonar.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_UP_NS (200 * MS)

static const char usage[] =
    "usage: sonar [--inversion on|off] [--seconds N]\n"
    "  --inversion  on (the default): the chart's lock is a plain mutex; off: it inherits priority\n"
    "  --seconds    how long to run, from 1 to 3600 (2 by default)\n";

static struct {
    const char *name;
    int priority;
    pid_t pid;
} stages[] = {{"acquire", 40, 0}, {"beamform", 30, 0}, {"detect", 20, 0}, {"display", 10, 0}};

enum {
    STAGE_COUNT = sizeof stages / sizeof *stages,
    QUEUE_LENGTH = 8
};

typedef struct Options {
    bool inversion;
    long seconds;
} Options;

static Options parse_options(int argc, char **argv) {
    static const struct option known[] = {{"inversion", required_argument, NULL, 'i'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    Options options = {.inversion = true, .seconds = 2};
    bool valid = true;
    for (int option; valid && (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            exit(0);
        } else if (option == 'i') {
            options.inversion = strcmp(optarg, "on") == 0;
            valid = options.inversion || strcmp(optarg, "off") == 0;
        } else if (option == 's') {
            char *end;
            options.seconds = strtol(optarg, &end, 10);
            valid = *end == 0 && options.seconds >= 1 && options.seconds <= 3600;
        } else {
            valid = false;
        }
    }
    if (!valid || optind < argc) {
        fputs(usage, stderr);
        exit(2);
    }
    return options;
}

static int set_priority(int priority) {
    return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = priority});
}

/* The stages inherit both. On two CPUs the display would not have to wait for detect. */
static void take_one_cpu_in_real_time(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        die("sched_setaffinity");
    if (set_priority(stages[0].priority) != 0) {
        fprintf(
            stderr,
            "sonar: no right to real-time priorities (%s).\n"
            "Run it as root, or with CAP_SYS_NICE (docker: --cap-add SYS_NICE), or with `ulimit -r` at %d "
            "or more.\n",
            strerror(errno), stages[0].priority);
        exit(1);
    }
}

/* Moves a descriptor to the number at which the stages expect it, and keeps it open across exec. */
static void hand_over(int fd, int number) {
    if (dup2(fd, number) < 0 || fcntl(number, F_SETFD, 0) != 0)
        die("dup2");
    if (fd != number)
        close(fd);
}

/* The name is removed at once, so the queue goes with its last user, however that ends. */
static void make_queue(const char *role, size_t message_size, int flags, int number) {
    char name[64];
    snprintf(name, sizeof name, "/sonar-%d-%s", (int)getpid(), role);
    struct mq_attr size = {.mq_maxmsg = QUEUE_LENGTH, .mq_msgsize = (long)message_size};
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL | flags, 0600, &size);
    if (queue < 0)
        die("mq_open");
    mq_unlink(name);
    hand_over(queue, number);
}

static void make_chart(Options options) {
    int fd = memfd_create("chart", 0);
    if (fd < 0 || ftruncate(fd, sizeof(Chart)) != 0)
        die("chart");
    Chart *chart = mmap(NULL, sizeof *chart, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (chart == MAP_FAILED)
        die("chart");
    hand_over(fd, FD_CHART);
    chart->ping_count = (int)(options.seconds * SECOND / PING_PERIOD_NS);
    chart->first_ping_ns = clock_ns(CLOCK_MONOTONIC) + START_UP_NS;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&attributes, options.inversion ? PTHREAD_PRIO_NONE : PTHREAD_PRIO_INHERIT);
    errno = pthread_mutex_init(&chart->lock, &attributes);
    if (errno != 0)
        die("pthread_mutex_init");
}

/* The stages lie beside the launcher. */
static pid_t start_stage(const char *name, int priority) {
    char launcher[PATH_MAX];
    char *path;
    if (!realpath("/proc/self/exe", launcher) || asprintf(&path, "%s/%s", dirname(launcher), name) < 0)
        die("/proc/self/exe");
    pid_t pid = fork();
    if (pid < 0)
        die("fork");
    if (pid == 0) {
        if (set_priority(priority) == 0)
            execl(path, name, NULL);
        die(path);
    }
    free(path);
    return pid;
}

/* A stage that fails takes the others with it. */
static bool wait_for_stages(void) {
    bool failed = false;
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        failed |= status != 0;
        for (int i = 0; i < STAGE_COUNT; i++) {
            if (stages[i].pid == pid)
                stages[i].pid = 0;
            else if (failed && stages[i].pid != 0)
                kill(stages[i].pid, SIGKILL);
        }
    }
    return !failed;
}

int main(int argc, char **argv) {
    Options options = parse_options(argc, argv);
    take_one_cpu_in_real_time();
    make_chart(options);
    make_queue("pings", sizeof(Ping), 0, FD_PINGS);
    make_queue("beams", sizeof(Beams), 0, FD_BEAMS);
    make_queue("contacts", sizeof(Contact), O_NONBLOCK, FD_CONTACTS);
    for (int i = 0; i < STAGE_COUNT; i++)
        stages[i].pid = start_stage(stages[i].name, stages[i].priority);
    return wait_for_stages() ? 0 : 1;
}
