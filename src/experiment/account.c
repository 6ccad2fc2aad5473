#include "experiment/account.h"

#include "analysis/events/describe.h"
#include "experiment/idling.h"

#include <math.h>

Overhead overhead_of_kind(const char *phase_kind) {
    static const Overhead of_kind[] = {[PHASE_WORK] = OVERHEAD_WORK,
                                       [PHASE_PARTITION] = OVERHEAD_PARTITIONING,
                                       [PHASE_COMMUNICATE] = OVERHEAD_COMMUNICATION,
                                       [PHASE_IDLE] = OVERHEAD_IDLING};
    for (PhaseKind kind = 0; kind < G_N_ELEMENTS(of_kind); kind++) {
        if (g_str_equal(phase_kind, phase_kind_name(kind)))
            return of_kind[kind];
    }
    return OVERHEAD_WORK;
}

const char *overhead_column(Overhead overhead) {
#define X(NAME, column, words) column,
    return (const char *[]){OVERHEADS(X)}[overhead];
#undef X
}

const char *overhead_words(Overhead overhead) {
#define X(NAME, column, words) words,
    return (const char *[]){OVERHEADS(X)}[overhead];
#undef X
}

Account account_of(const RunRecord *run) {
    Account account = {fmax((double)run->wall_ns, 1)};
    double denied_ns = 0;
    double left_ns = (double)run->processors * account.wall_ns;
    FOR_EACH_ROW (const RunPhase, phase, run->phases) {
        account.ns[overhead_of_kind(phase->kind)] += (double)phase->busy_ns;
        denied_ns += (double)phase->no_core_ns;
        left_ns -= (double)phase->busy_ns;
    }
    FOR_EACH_ROW (const RunCause, cause, run->causes)
        denied_ns += g_str_equal(cause->kind, CAUSE_NO_CORE) ? (double)cause->ns : 0;
    /* Processors that the machine does not have cannot idle. And where threads outnumber the processors, they
     * may be denied a core for longer than any processor was lost. */
    double missing_ns = ((double)run->processors - (double)run->cores) * account.wall_ns;
    account.ns[OVERHEAD_NO_CORE] = fmax(fmin(fmax(denied_ns, missing_ns), left_ns), 0);
    account.ns[OVERHEAD_IDLING] += left_ns - account.ns[OVERHEAD_NO_CORE];
    return account;
}
