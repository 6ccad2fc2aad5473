/* Changes priorities through each call in turn. With an argument, it expects to be refused. */
#include "real_time.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t meeting;

static void *be_changed(void *unused) {
    become("target", 0);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return unused;
}

static void change_a_thread(void) {
    pthread_t target;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&target, NULL, be_changed, NULL);
    pthread_barrier_wait(&meeting);
    CHECK(pthread_setschedparam(target, SCHED_RR, &(struct sched_param){7}) == 0);
    CHECK(pthread_setschedprio(target, 8) == 0);
    pthread_barrier_wait(&meeting);
    pthread_join(target, NULL);
}

static void change_a_process(void) {
    int ready[2];
    int done[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(done) == 0);
    pid_t child = fork();
    if (child == 0) {
        become("child", 0);
        exit(write(ready[1], &byte, 1) != 1 || read(done[0], &byte, 1) != 1);
    }
    CHECK(read(ready[0], &byte, 1) == 1);
    CHECK(sched_setscheduler(child, SCHED_FIFO, &(struct sched_param){9}) == 0);
    CHECK(write(done[1], &byte, 1) == 1 && wait(NULL) == child);
}

int main(int argc, char **argv) {
    (void)argv;
    become("caller", 0);
    if (argc > 1)
        return !(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){5}) == -1 && errno == EPERM);
    change_a_thread();
    change_a_process();
    CHECK(setpriority(PRIO_PROCESS, 0, 16) == 0);
    errno = EDOM;
    CHECK(nice(2) == 18 && errno == EDOM);
    CHECK(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){5}) == 0);
    CHECK(sched_setparam(0, &(struct sched_param){6}) == 0);
    CHECK(sched_setparam(0, &(struct sched_param){6}) == 0);
    CHECK(sched_setparam(0, &(struct sched_param){1000}) == -1 && errno == EINVAL);
    /* The size, policy, two words of flags (reset on fork), nice value and priority of a struct sched_attr.
     */
    uint32_t attributes[12] = {sizeof attributes, SCHED_RR, 1, 0, 0, 3};
    CHECK(syscall(SYS_sched_setattr, 0, attributes, 0) == 0);
    return 0;
}
