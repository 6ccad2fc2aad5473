/* Calls that change a thread's scheduling policy, priority or nice value.
 *
 * A call sets only some of these, or adds to what was there, so after a success the kernel is asked for the
 * outcome. A call that failed is recorded with what it asked for.
 */
#include "interpose/priorities.h"

#include "interpose/sync.h"
#include "probe/port/linux/sys.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    POLICY_STAYS = -1,
    NICE_BIAS = 20 /* the system call gives this minus the nice value */
};

typedef struct Setting {
    int policy;
    int priority;
} Setting;

/* Returns false if the thread has gone. */
static bool read_setting(pid_t tid, Setting *setting) {
    long policy = SYS(sched_getscheduler, tid);
    *setting = (Setting){.policy = (int)(policy & ~SCHED_RESET_ON_FORK)};
    if (policy < 0)
        return false;
    if (setting->policy == SCHED_FIFO || setting->policy == SCHED_RR || setting->policy == SCHED_DEADLINE)
        return SYS(sched_getparam, tid, &setting->priority) == 0;
    long biased = SYS(getpriority, PRIO_PROCESS, tid);
    setting->priority = (int)(NICE_BIAS - biased);
    return biased > 0;
}

static void record_change(uint32_t site, pid_t tid, Setting setting, int error) {
    if (site && (error != 0 || read_setting(tid, &setting)))
        EMIT(site, SHAPE_INSTANT, 0, (uint32_t)tid, error_result(error),
             (uint64_t)(uint32_t)setting.policy << 32 | (uint32_t)setting.priority);
}

/* Only a refusal shows that the kernel could read the parameter. */
static Setting asked_for(int policy, const struct sched_param *parameter, int error) {
    return (Setting){policy == POLICY_STAYS ? policy : policy & ~SCHED_RESET_ON_FORK,
                     error == EPERM ? parameter->sched_priority : 0};
}

/* The id of a thread's CPU clock is its tid, inverted, above three bits of flags. */
static pid_t tid_of(pthread_t thread) {
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : -1;
}

WRAP(SET_PRIORITY, int, pthread_setschedparam, pthread_t thread, int policy,
     const struct sched_param *parameter) {
    uint32_t site = SITE(pthread_setschedparam);
    pid_t tid = site ? tid_of(thread) : 0;
    int error = REAL(pthread_setschedparam)(thread, policy, parameter);
    record_change(site, tid, asked_for(policy, parameter, error), error);
    return error;
}

WRAP(SET_PRIORITY, int, pthread_setschedprio, pthread_t thread, int priority) {
    uint32_t site = SITE(pthread_setschedprio);
    pid_t tid = site ? tid_of(thread) : 0;
    int error = REAL(pthread_setschedprio)(thread, priority);
    record_change(site, tid, (Setting){POLICY_STAYS, priority}, error);
    return error;
}

WRAP(SET_PRIORITY, int, sched_setscheduler, pid_t tid, int policy, const struct sched_param *parameter) {
    uint32_t site = SITE(sched_setscheduler);
    int result = REAL(sched_setscheduler)(tid, policy, parameter);
    record_change(site, tid, asked_for(policy, parameter, errno_error(result)), errno_error(result));
    return result;
}

WRAP(SET_PRIORITY, int, sched_setparam, pid_t tid, const struct sched_param *parameter) {
    uint32_t site = SITE(sched_setparam);
    int result = REAL(sched_setparam)(tid, parameter);
    record_change(site, tid, asked_for(POLICY_STAYS, parameter, errno_error(result)), errno_error(result));
    return result;
}

/* Of a whole group's or user's threads, only the caller is looked at. */
WRAP(SET_PRIORITY, int, setpriority, __priority_which_t which, id_t who, int value) {
    uint32_t site = SITE(setpriority);
    int result = REAL(setpriority)(which, who, value);
    record_change(site, which == PRIO_PROCESS ? (pid_t)who : 0, (Setting){POLICY_STAYS, value},
                  errno_error(result));
    return result;
}

/* It returns the new value, which may be -1 on success. */
WRAP(SET_PRIORITY, int, nice, int increment) {
    uint32_t site = SITE(nice);
    int saved_errno = errno;
    errno = 0;
    int result = REAL(nice)(increment);
    record_change(site, 0, (Setting){POLICY_STAYS, increment}, errno);
    if (errno == 0)
        errno = saved_errno;
    return result;
}

long weft_trace_sched_setattr(long number, pid_t tid, const void *attributes, unsigned flags) {
    static const Wrapped call = {.name = "sched_setattr", .op = OP_SET_PRIORITY};
    uint32_t site = call_site(&call, __builtin_return_address(0), __builtin_dwarf_cfa());
    long result = sys_call(number, tid, (long)attributes, flags, 0, 0, 0);
    /* The 32-bit words of struct sched_attr: size, policy, two of flags, nice value, priority. */
    const int32_t *words = attributes;
    Setting asked = result == -EPERM ? (Setting){words[1], words[5]} : (Setting){POLICY_STAYS, 0};
    record_change(site, tid, asked, (int)-result);
    if (result == 0)
        return 0;
    errno = (int)-result;
    return -1;
}
