/* Sleeps, timers and waits for signals. */
#include "interpose/arguments.h"
#include "interpose/descriptors.h"

#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

/* `outcome` gives the event's result from the call's `result`. */
#define WRAP_SLEEP(ns, absolute_clock, outcome, type, name, parameters, arguments) \
    WRAP(SLEEP, type, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, 0, ns, absolute_clock); \
        type result = REAL(name) arguments; \
        CALL_END(site, outcome); \
        return result; \
    }

static WireWord c11_sleep_result(int result) {
    return error_result(result == 0 ? 0 : result == -1 ? EINTR : EINVAL);
}

WRAP_SLEEP(timespec_ns(time), 0, errno_result(result), int, nanosleep,
           (const struct timespec *time, struct timespec *left), (time, left))
WRAP_SLEEP(timespec_ns(time), (flags & TIMER_ABSTIME) ? 1 + (int64_t)clock : 0, error_result(result), int,
           clock_nanosleep, (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
           (clock, flags, time, left))
WRAP_SLEEP(timespec_ns(time), 0, c11_sleep_result(result), int, thrd_sleep,
           (const struct timespec *time, struct timespec *left), (time, left))
WRAP_SLEEP(saturated_ns(0, us, 1000), 0, errno_result(result), int, usleep, (useconds_t us), (us))
WRAP_SLEEP(saturated_ns(seconds, 0, 1), 0, error_result(result ? EINTR : 0), unsigned, sleep,
           (unsigned seconds), (seconds))

/* Timers have numbers and no addresses, so they are filed under addresses that no program has. */
static const void *timer_key(timer_t timer) {
    return (const void *)((uintptr_t)timer | UINT64_C(1) << 62);
}

static const void *interval_timer_key(int which) {
    return (const void *)((unsigned)which | UINT64_C(1) << 61);
}

/* A timer's slot keeps its clock where others keep a sequence number. */
static WireSlot *timer_slot(const void *key, uint32_t site) {
    return weft_object(key, OBJECT_TIMER, site, false);
}

WRAP(CREATE, int, timer_create, clockid_t clock, struct sigevent *notice, timer_t *timer) {
    int result = REAL(timer_create)(clock, notice, timer);
    uint32_t site = SITE(timer_create);
    if (site && result == 0) {
        weft_forget_object(timer_key(*timer), false);
        __atomic_store_n(&timer_slot(timer_key(*timer), site)->sequence, (uint32_t)clock, __ATOMIC_RELAXED);
    }
    CALL_INSTANT(site, result == 0 ? slot_id(timer_slot(timer_key(*timer), site)) : 0, 0,
                 errno_result(result));
    return result;
}

WRAP(DESTROY, int, timer_delete, timer_t timer) {
    uint32_t site = SITE(timer_delete);
    uint32_t id = site ? slot_id(timer_slot(timer_key(timer), site)) : 0;
    int result = REAL(timer_delete)(timer);
    CALL_INSTANT(site, id, 0, errno_result(result));
    return result;
}

WRAP(CREATE, int, timerfd_create, clockid_t clock, int flags) {
    return report_created(SITE(timerfd_create), REAL(timerfd_create)(clock, flags));
}

/* A first expiry of 0 stops the timer. An absolute time that has passed gives a negative one, which keeps the
 * phase of the expiries that follow. */
static void begin_setting(uint32_t site, uint32_t timer, clockid_t clock, int flags,
                          const struct itimerspec *setting) {
    struct itimerspec asked = is_readable(setting, sizeof *setting) ? *setting : (struct itimerspec){0};
    int64_t first_ns = saturated_ns(asked.it_value.tv_sec, asked.it_value.tv_nsec, 1);
    struct timespec now = {0};
    if ((flags & TIMER_ABSTIME) && first_ns != 0 && SYS(clock_gettime, clock, &now) == 0) {
        first_ns -= saturated_ns(now.tv_sec, now.tv_nsec, 1);
        first_ns += first_ns == 0;
    }
    EMIT(site, SHAPE_BEGIN, timer, first_ns,
         saturated_ns(asked.it_interval.tv_sec, asked.it_interval.tv_nsec, 1));
}

WRAP(TIMER_SET, int, timer_settime, timer_t timer, int flags, const struct itimerspec *setting,
     struct itimerspec *old) {
    uint32_t site = SITE(timer_settime);
    if (site) {
        const WireSlot *slot = timer_slot(timer_key(timer), site);
        begin_setting(site, slot_id(slot), (clockid_t)slot->sequence, flags, setting);
    }
    int result = REAL(timer_settime)(timer, flags, setting, old);
    CALL_END(site, errno_result(result));
    return result;
}

WRAP(TIMER_SET, int, timerfd_settime, int fd, int flags, const struct itimerspec *setting,
     struct itimerspec *old) {
    uint32_t site = SITE(timerfd_settime);
    if (site) {
        Descriptor timer = descriptor_of(fd, site);
        begin_setting(site, timer.object, timer.traits.clock, flags, setting);
    }
    int result = REAL(timerfd_settime)(fd, flags, setting, old);
    CALL_END(site, errno_result(result));
    return result;
}

#define WRAP_INTERVAL_TIMER(which, first_ns, interval_ns, type, name, parameters, arguments) \
    WRAP(TIMER_SET, type, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, slot_id(timer_slot(interval_timer_key(which), site)), first_ns, interval_ns); \
        type result = REAL(name) arguments; \
        CALL_END(site, errno_result(result)); \
        return result; \
    }

#define SETTING_NS(field) (is_readable(setting, sizeof *setting) ? timeval_ns(&setting->field) : 0)

WRAP_INTERVAL_TIMER(which, SETTING_NS(it_value), SETTING_NS(it_interval), int, setitimer,
                    (__itimer_which_t which, const struct itimerval *setting, struct itimerval *old),
                    (which, setting, old))
WRAP_INTERVAL_TIMER(ITIMER_REAL, saturated_ns(seconds, 0, 1), 0, unsigned, alarm, (unsigned seconds),
                    (seconds))
WRAP_INTERVAL_TIMER(ITIMER_REAL, saturated_ns(0, first, 1000), saturated_ns(0, interval, 1000), useconds_t,
                    ualarm, (useconds_t first, useconds_t interval), (first, interval))

#define WRAP_SIGNAL_WAIT(outcome, name, parameters, arguments) \
    WRAP(SIGNAL_WAIT, int, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, 0); \
        int result = REAL(name) arguments; \
        CALL_END(site, outcome); \
        return result; \
    }

WRAP_SIGNAL_WAIT(result == 0 ? (WireWord)*number : error_result(result), sigwait,
                 (const sigset_t *signals, int *number), (signals, number))
WRAP_SIGNAL_WAIT(errno_result(result), sigwaitinfo, (const sigset_t *signals, siginfo_t *info),
                 (signals, info))
WRAP_SIGNAL_WAIT(errno_result(result), sigtimedwait,
                 (const sigset_t *signals, siginfo_t *info, const struct timespec *timeout),
                 (signals, info, timeout))
WRAP_SIGNAL_WAIT(errno_result(result), sigsuspend, (const sigset_t *signals), (signals))
WRAP_SIGNAL_WAIT(errno_result(result), pause, (void), ())
