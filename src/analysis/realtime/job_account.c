#include "analysis/realtime/job_account.h"

int64_t account_woken_ns(Account *account, const Step *step) {
    int64_t woken_ns = -1;
    FOR_EACH_INTERVAL(interval, account->timeline, step_start(step), account->exact ? step->time : 0) {
        if (interval->state == STATE_READY && !interval->preempted)
            woken_ns = interval->start_ns;
    }
    return woken_ns;
}

int64_t account_resumed_ns(Account *account, int64_t due_ns, int64_t until_ns) {
    FOR_EACH_INTERVAL(interval, account->timeline, due_ns, account->exact ? until_ns : 0) {
        if (interval->state == STATE_RUNNING)
            return MAX(interval->start_ns, due_ns);
    }
    return -1;
}

void account_open(Account *account, Job *job, int64_t waiting_ns) {
    int64_t due_ns = CLAMP(waiting_ns, job->released_ns, job->start_ns);
    job->parts_ns[PART_BACKLOG] = due_ns - job->released_ns;
    job->parts_ns[PART_LATENCY] = job->start_ns - due_ns;
    job->first_cpu = NO_CPU;
    int64_t asleep_ns = 0;
    FOR_EACH_INTERVAL(interval, account->timeline, due_ns, account->exact ? job->start_ns : 0) {
        if (interval->state == STATE_RUNNING)
            job->first_cpu = interval->cpu;
        else if (interval->state != STATE_READY)
            asleep_ns += interval_overlap_ns(interval, due_ns, job->start_ns);
        else if (!interval->preempted)
            job->overslept_ns = asleep_ns;
    }
    account->job = job;
    account->until_ns = job->start_ns;
    account->call_depth = 0;
}

static void note_ready(Job *job, const StateInterval *interval, int64_t from_ns, int64_t to_ns) {
    Stretch ready = {MAX(interval->start_ns, from_ns), MIN(interval->end_ns, to_ns), interval->cpu,
                     .preempted_by = interval->preempted ? interval->by : (Actor){0}};
    job->preemptions += interval->preempted && interval->start_ns >= from_ns;
    if (ready.to_ns - ready.from_ns > job->longest_ready.to_ns - job->longest_ready.from_ns)
        job->longest_ready = ready;
}

/* Time in which the thread is blocked goes to `waiting`, and time in which it runs to `running`. Returns the
 * first. */
static int64_t divide_exactly(Account *account, int64_t to_ns, JobPart waiting, JobPart running) {
    Job *job = account->job;
    int64_t from_ns = account->until_ns;
    int64_t before_ns = job->parts_ns[waiting];
    int64_t unseen_ns = to_ns - from_ns;
    FOR_EACH_INTERVAL(interval, account->timeline, from_ns, to_ns) {
        int64_t within_ns = interval_overlap_ns(interval, from_ns, to_ns);
        unseen_ns -= within_ns;
        if (interval->state == STATE_RUNNING) {
            job->parts_ns[running] += within_ns;
            /* A woken thread has no CPU until it runs. */
            if (job->longest_ready.cpu == NO_CPU)
                job->longest_ready.cpu = interval->cpu;
        } else if (interval->state == STATE_READY) {
            job->parts_ns[PART_READY] += within_ns;
            note_ready(job, interval, from_ns, to_ns);
        } else {
            job->parts_ns[waiting] += within_ns;
        }
    }
    job->parts_ns[PART_UNSEEN] += MAX(unseen_ns, 0);
    account->until_ns = to_ns;
    return job->parts_ns[waiting] - before_ns;
}

static int64_t divide(Account *account, int64_t to_ns, JobPart waiting, JobPart running, bool in_call) {
    if (to_ns <= account->until_ns)
        return 0;
    if (account->exact)
        return divide_exactly(account, to_ns, waiting, running);
    int64_t dur_ns = to_ns - account->until_ns;
    account->job->parts_ns[in_call ? waiting : running] += dur_ns;
    account->until_ns = to_ns;
    return dur_ns;
}

static void end_call(Account *account, const Step *step) {
    JobWait wait = {account->until_ns, step->time, step->site,
                    step->op == OP_STALL ? 0 : step_call(step).object};
    bool is_lock = step->op == OP_LOCK || step->op == OP_READ_LOCK;
    JobPart part = is_lock ? PART_LOCK : step->op == OP_STALL ? PART_STALL : PART_WAIT;
    /* Whoever spins for a lock waits for it too. */
    int64_t waited_ns = divide(account, step->time, part, part == PART_WAIT ? PART_RUNNING : part, true);
    JobWait *longest = is_lock ? &account->job->longest_lock : &account->job->longest_wait;
    if (waited_ns > 0 && part != PART_STALL &&
        wait.end_ns - wait.start_ns > longest->end_ns - longest->start_ns)
        *longest = wait;
    account->call_depth = 0;
}

void account_step(Account *account, const Step *step) {
    if (!(OP_BIT(step->op) & ACCOUNT_OPS))
        return;
    if (step_shape(step) == SHAPE_BEGIN && account->call_depth == 0) {
        divide(account, step->time, PART_WAIT, PART_RUNNING, false);
        account->call_depth = step->depth + 1;
    } else if (step_shape(step) == SHAPE_END && account->call_depth == step->depth + 1) {
        end_call(account, step);
    }
}

/* Polls are too far apart to divide a short job. But a job cannot have run for longer than its thread did
 * in the polls around it, and the one that is late is the likely place of their time in the run queue. */
static void estimate_ready(Account *account) {
    Job *job = account->job;
    int64_t running_ns = 0;
    int64_t ready_ns = 0;
    int64_t unseen_ns = job->finish_ns - job->start_ns;
    Stretch whole = {job->start_ns, job->finish_ns, NO_CPU, .is_estimate = true};
    FOR_EACH_INTERVAL(interval, account->timeline, job->start_ns, job->finish_ns) {
        running_ns += interval->running_ns;
        ready_ns += interval->ready_ns;
        unseen_ns -= interval_overlap_ns(interval, job->start_ns, job->finish_ns);
        job->first_cpu = whole.cpu = interval->cpu;
    }
    int64_t active_ns = job->parts_ns[PART_RUNNING];
    bool is_long_and_late = job->deadline_ns && job->finish_ns > job->deadline_ns &&
                            active_ns > (job->finish_ns - job->released_ns) / 4;
    int64_t likely_ns = is_long_and_late ? ready_ns - job->parts_ns[PART_LATENCY] : 0;
    job->parts_ns[PART_READY] = CLAMP(MAX(active_ns - running_ns - unseen_ns, likely_ns), 0, active_ns);
    job->parts_ns[PART_RUNNING] -= job->parts_ns[PART_READY];
    job->longest_ready = whole;
}

void account_close(Account *account, int64_t finish_ns) {
    divide(account, finish_ns, PART_WAIT, PART_RUNNING, false);
    account->job->finish_ns = account->until_ns;
    if (!account->exact)
        estimate_ready(account);
}
