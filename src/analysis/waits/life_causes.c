#include "analysis/waits/life_causes.h"

#include "model/search.h"

static uint64_t ordinal_key(const TraceThread *creator, int64_t ordinal) {
    return (uint64_t)creator->id << 32 | (uint32_t)ordinal;
}

static int64_t first_sign_ns(const TraceThread *thread) {
    const TraceTrack *track = &thread->tracks[LANE_PROGRAM];
    return track->runs ? MAX(track->first_ns, thread->start_ns) : thread->end_ns;
}

static int compare_latest_first(const void *a, const void *b) {
    int64_t first = first_sign_ns(*(const TraceThread *const *)a);
    int64_t second = first_sign_ns(*(const TraceThread *const *)b);
    return COMPARE(second, first);
}

static void look_ahead(LifeCauses *life) {
    guint count = life->unborn->len;
    life->next_start_ns = count ? first_sign_ns(life->unborn->pdata[count - 1]) : INT64_MAX;
}

void life_causes_init(LifeCauses *life, Trace *trace) {
    *life = (LifeCauses){trace, g_ptr_array_new(), .calls = g_array_new(FALSE, FALSE, sizeof(Mark))};
    g_ptr_array_extend(life->unborn, trace->threads, NULL, NULL);
    g_ptr_array_sort(life->unborn, compare_latest_first);
    look_ahead(life);
}

void life_causes_clear(LifeCauses *life) {
    g_ptr_array_unref(life->unborn);
    g_array_unref(life->calls);
    idmap_clear(&life->by_thread);
    idmap_clear(&life->by_ordinal);
    idmap_clear(&life->by_process);
    idmap_clear(&life->last_thread);
    idmap_clear(&life->last_exit);
}

void life_step(LifeCauses *life, const Step *step, const Mark *at) {
    const TraceThread *thread = step->thread;
    Call call = step_call(step);
    if (step->op == OP_EXIT) {
        idmap_set_pointer(&life->last_exit, pid_key(thread, thread->process->parent_pid), thread);
        idmap_set_pointer(&life->last_thread, pid_key(thread, thread->process->pid), thread);
        return;
    }
    /* Of the calls that wait for a child, `system` starts one too, and asks for no pid. */
    if (step_shape(step) == SHAPE_END || (step->op == OP_WAIT_CHILD && call.detail != 0))
        return;
    g_array_append_vals(life->calls, at, 1);
    if (step->op == OP_THREAD_CREATE) {
        const TraceThread *child = trace_thread_of_object(life->trace, call.object);
        if (child)
            *idmap_at(&life->by_thread, child->id) = life->calls->len;
        return;
    }
    *idmap_at(&life->by_process, pid_key(thread, thread->process->pid)) = life->calls->len;
    if (call.detail)
        *idmap_at(&life->by_ordinal, ordinal_key(thread, call.detail)) = life->calls->len;
}

static Mark creating_call(const LifeCauses *life, const TraceThread *thread) {
    const TraceThread *creator = trace_thread_of_object(life->trace, (uint32_t)thread->record.creator);
    uint64_t call = idmap_get(&life->by_thread, thread->id);
    if (!call && creator)
        call = idmap_get(&life->by_ordinal, ordinal_key(creator, thread->record.ordinal));
    if (!call && thread->record.tid == thread->process->pid)
        call = idmap_get(&life->by_process, pid_key(thread, thread->process->parent_pid));
    return call ? g_array_index(life->calls, Mark, call - 1) : (Mark){0};
}

Wait life_next_start(LifeCauses *life) {
    const TraceThread *thread = g_ptr_array_remove_index(life->unborn, life->unborn->len - 1);
    look_ahead(life);
    uint64_t key = pid_key(thread, thread->process->pid);
    const TraceThread *last = idmap_get_pointer(&life->last_thread, key);
    if (!last || last->end_ns < thread->end_ns)
        idmap_set_pointer(&life->last_thread, key, thread);

    Wait start = {
        .end = {thread, .time_ns = thread->start_ns}, .start_ns = thread->start_ns, .kind = NODE_START};
    Mark call = creating_call(life, thread);
    if (call.thread && call.thread != thread && call.time_ns <= first_sign_ns(thread)) {
        start.cause = call;
        start.start_ns = call.time_ns;
        start.end.time_ns = MAX(thread->start_ns, call.time_ns);
        start.end.site = call.site;
    }
    return start;
}

Mark life_end_of_thread(const TraceThread *thread) {
    return thread ? (Mark){thread, thread->end_ns, .ordinal = END_OF_THREAD} : (Mark){0};
}

Mark life_end_of_child(const LifeCauses *life, const TraceThread *parent, int64_t pid) {
    return life_end_of_thread(idmap_get_pointer(&life->last_thread, pid_key(parent, pid)));
}

Mark life_latest_child_end(const LifeCauses *life, const TraceThread *parent, int64_t since_ns) {
    const TraceThread *child = idmap_get_pointer(&life->last_exit, pid_key(parent, parent->process->pid));
    return life_end_of_thread(child && child->end_ns >= since_ns ? child : NULL);
}
