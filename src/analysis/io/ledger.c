#include "analysis/io/ledger.h"

#include "wire/io.h"

#include <errno.h>

enum {
    /* A read that finds data has it sooner than this, unless it is preempted. */
    WAITING_NS = 20 * 1000,
    STALLED_NS = 1000 * 1000,
    /* A pipe has 16 pages, and is never full with less than half of each in use. */
    ROOMY_BYTES = 32 * 1024,
    /* A unix socket charges for each write, so that a few hundred single bytes fill it. */
    LEAST_FULL_BYTES = 256
};

static int64_t units(const Ledger *ledger, int64_t bytes) {
    return ledger_is_stream(ledger) ? transfer_bytes(bytes) : bytes >= 0;
}

static int64_t settled(const Accounts *accounts) {
    return accounts->balance - accounts->in_flight;
}

static int64_t last_loss_ns(const Ledger *ledger, const Blackouts *blackouts) {
    return MAX(blackouts_last_ns(blackouts, ledger->survey.reader),
               blackouts_last_ns(blackouts, ledger->survey.writer));
}

void ledger_enter(Ledger *ledger, const Step *step, const Blackouts *blackouts) {
    int64_t *side = step->op == OP_WRITE ? &ledger->survey.writer : &ledger->survey.reader;
    int64_t process = step->thread->process->id;
    *side = *side == NO_PROCESS || *side == process ? process : ANY_PROCESS;
    /* Nothing says how much a write moved before its thread was killed or jumped out of it. */
    bool is_cut = step->op == OP_WRITE && step_shape(step) == SHAPE_END && !step_has_result(step);
    bool has_unknown_past = ledger->is_on_board && !ledger->now.was_restarted;
    if (is_cut || has_unknown_past || last_loss_ns(ledger, blackouts) >= ledger->now.synced_ns)
        ledger->now.adrift = true;
}

void ledger_restart(Ledger *ledger, int64_t time_ns) {
    ledger->now.balance = 0;
    ledger->now.synced_ns = time_ns;
    ledger->now.adrift = false;
    ledger->now.was_restarted = true;
}

/* The kernel does not tell a channel's capacity, but one that fills up shows it as its highest backlog. */
static bool may_be_full(const Ledger *ledger, int64_t backlog, int64_t asked) {
    int64_t peak = ledger->survey.peak_backlog;
    bool near_peak = backlog > 0 && backlog >= peak - peak / 4;
    if (ledger_is_stream(ledger))
        return backlog + asked > ROOMY_BYTES || (near_peak && backlog >= LEAST_FULL_BYTES);
    return near_peak && !ledger->is_network && ledger->kind != OBJECT_EVENT;
}

bool ledger_begin_write(Ledger *ledger, int64_t time_ns, int64_t asked) {
    Accounts *now = &ledger->now;
    int64_t backlog = now->balance;
    ledger->survey.peak_backlog = MAX(ledger->survey.peak_backlog, settled(now));
    now->balance += units(ledger, asked);
    now->in_flight += units(ledger, asked);
    now->last_write_ns = time_ns;
    now->last_write_bytes = asked;
    now->writes_begun++;
    now->writes_open++;
    return may_be_full(ledger, backlog, asked);
}

static void check_for_unseen_writer(Ledger *ledger) {
    if (ledger->now.balance < 0 && !ledger->now.adrift && ledger->kind != OBJECT_EVENT)
        ledger->survey.shared = true;
}

void ledger_end_write(Ledger *ledger, int64_t asked, int64_t written) {
    ledger->now.balance -= units(ledger, asked) - units(ledger, written);
    ledger->now.in_flight -= units(ledger, asked);
    ledger->now.writes_open--;
    check_for_unseen_writer(ledger);
}

Accounts ledger_begin_read(Ledger *ledger) {
    Accounts before = ledger->now;
    ledger->now.reads_begun++;
    ledger->now.reads_open++;
    return before;
}

/* Whether the result shows that the channel was empty at some moment of the read. */
static bool shows_empty(const Ledger *ledger, const Call *call) {
    if (call->result < 0)
        return call->result == -EAGAIN && !ledger->is_network && !(call->outcome & TRANSFER_LIMITED);
    if (!ledger_is_stream(ledger) || call->result >= call->detail || call->outcome != 0)
        return false;
    return call->result == 0 || ledger->kind == OBJECT_PIPE;
}

static int64_t units_taken(const Ledger *ledger, const Call *call) {
    if (ledger->kind != OBJECT_QUEUE && (call->outcome & TRANSFER_ASIDE))
        return 0;
    if (ledger_is_numbered(ledger) && (call->sequence & MESSAGE_STAYS))
        return 0;
    /* Where datagrams come over a connection, an empty one also stands for its end. */
    if (call->result == 0 && ledger->kind == OBJECT_DATAGRAM_SOCKET && ledger->now.balance <= 0)
        return 0;
    return units(ledger, call->result);
}

/* How long a read had been under way when its only write began, or -1 unless that write is its size. */
static int64_t wait_for_lone_write(const Ledger *ledger, const Accounts *before, const Step *step) {
    const Accounts *now = &ledger->now;
    bool is_lone = before->writes_open == 0 && now->writes_begun - before->writes_begun == 1;
    return is_lone && now->last_write_bytes == step_call(step).result ? now->last_write_ns - step_start(step)
                                                                      : -1;
}

static Verdict audit_read(Ledger *ledger, const Accounts *before, const Step *step, int64_t taken,
                          bool alone) {
    Call call = step_call(step);
    check_for_unseen_writer(ledger);
    if (alone && shows_empty(ledger, &call) && taken < settled(before))
        ledger->survey.shared = true;
    if (alone && settled(before) > 0 && wait_for_lone_write(ledger, before, step) >= STALLED_NS)
        ledger->survey.stalled = true;
    return taken > 0 ? TOOK_OLDEST : TOOK_NOTHING;
}

Verdict ledger_end_read(Ledger *ledger, const Accounts *before, const Step *step,
                        const Blackouts *blackouts) {
    Accounts *now = &ledger->now;
    now->reads_open--;
    if (!step_has_result(step))
        return TOOK_NOTHING;
    Call call = step_call(step);
    int64_t taken = units_taken(ledger, &call);
    bool alone = before->reads_open == 0 && now->reads_begun - before->reads_begun == 1;
    bool is_whole = last_loss_ns(ledger, blackouts) < step_start(step);
    now->balance -= taken;
    if (taken > 0 && step->time >= ledger->survey.last_read_ns) {
        ledger->survey.last_read_ns = step->time;
        ledger->survey.left_by_last_read = settled(now);
    }
    if (ledger->kind == OBJECT_EVENT && ledger_is_trusted(ledger))
        return taken > 0 ? TOOK_OLDEST : TOOK_NOTHING;
    if (ledger_is_trusted(ledger))
        return audit_read(ledger, before, step, taken, alone);

    bool waited = is_whole && taken > 0 && wait_for_lone_write(ledger, before, step) >= WAITING_NS;
    bool undisturbed = before->writes_open == 0 && now->writes_begun == before->writes_begun;
    if (is_whole && alone && (waited || (undisturbed && shows_empty(ledger, &call))))
        ledger_restart(ledger, step_start(step));
    return waited ? TOOK_LAST_WRITE : taken > 0 ? TOOK_UNKNOWN : TOOK_NOTHING;
}

void ledger_close_survey(Ledger *ledger) {
    Survey *survey = &ledger->survey;
    bool may_drop = ledger->is_network && !ledger_is_stream(ledger);
    if (ledger->kind != OBJECT_EVENT && survey->left_by_last_read > 0 && (may_drop || survey->stalled))
        survey->shared = true;
    ledger->now = (Accounts){0};
}
