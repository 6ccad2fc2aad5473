#include "analysis/waits/launchers.h"

#include "analysis/waits/life_causes.h"

Vigil vigil_of(const Trace *trace, const TraceThread *launcher) {
    Vigil vigil = {launcher->start_ns, NULL};
    for (guint i = 0; i < trace->threads->len; i++) {
        const TraceThread *thread = trace->threads->pdata[i];
        if (thread->record.rank < 0 || thread->start_ns < launcher->start_ns ||
            thread->end_ns > launcher->end_ns)
            continue;
        vigil.since_ns = MAX(vigil.since_ns, is_main_thread(thread) ? thread->start_ns : 0);
        if (!vigil.last || thread->end_ns > vigil.last->end_ns)
            vigil.last = thread;
    }
    return vigil;
}

bool vigil_wait(Vigil *vigil, const Mark *at, Wait *wait) {
    if (!vigil->last || at->time_ns <= vigil->since_ns)
        return false;
    *wait = (Wait){.end = {at->thread, MIN(at->time_ns, vigil->last->end_ns), at->ordinal, at->io_ns},
                   .start_ns = vigil->since_ns,
                   .kind = NODE_CHILD,
                   .blocked = true};
    vigil->since_ns = at->time_ns;
    if (at->time_ns >= vigil->last->end_ns)
        wait->cause = life_end_of_thread(g_steal_pointer(&vigil->last));
    return true;
}
