/* The second pass over one rank's MPI events, beside its mail. It gives the rank's messages, and says of each
 * call whom it waited for. A pass belongs to one thread; any number may run at once. */
#ifndef WEFT_ANALYSIS_MPI_MPI_PASS_H
#define WEFT_ANALYSIS_MPI_MPI_PASS_H

#include "analysis/mpi/mpi_mail.h"
#include "analysis/waits/wait_pass.h"

/* What became of a call. */
typedef struct Outcome {
    const MpiCall *call;
    NodeKind kind; /* one of those for MPI */
    uint32_t object;
    /* It had to wait for its cause, or took too long for that to make a difference. MPI keeps the CPU busy
     * meanwhile, so nothing else tells a wait from work. */
    bool blocked;
    int64_t bytes;  /* that it began to send, or received */
    Party cause;    /* the latest start on another rank that it needed; in a collective, perhaps its own */
    uint64_t round; /* as in a Wait */
    const Party *others; /* the other starts that it needed */
    size_t other_count;
    /* Where it stands among the thread's events: at its end if it blocked, and else at its first finish. */
    int64_t time_ns;
    uint64_t ordinal;
} Outcome;

/* Any of these may be null. */
typedef struct OutcomeListener {
    /* Each message that the rank received, and each that it sent and nobody was seen to receive. */
    void (*message)(void *context, const Message *message, const Operation *operation);
    /* A receive or collective that never finished. `call_site` is 0 unless that call was still waiting. */
    void (*unfinished)(void *context, const Operation *operation, uint32_t call_site);
    void (*call)(void *context, const Outcome *outcome);
} OutcomeListener;

typedef struct MpiPass MpiPass;

MpiPass *mpi_pass_new(const Mail *mail, uint32_t rank, const OutcomeListener *listener, void *context);
void mpi_pass_free(MpiPass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MpiPass, mpi_pass_free)

/* Reads some more events. False once the listener has been told everything. */
bool mpi_pass_advance(MpiPass *pass);

/* For how long the call waited until its cause came. */
static inline int64_t outcome_late_ns(const Outcome *outcome) {
    return outcome->cause.thread ? MAX(outcome->cause.time - outcome->call->start.time, 0) : 0;
}

static inline Mark mark_of(const Party *party) {
    return (Mark){party->thread, party->time, party->ordinal, .site = party->site};
}

/* A call that did not block takes no time in it. */
static inline Wait outcome_wait(const Outcome *outcome) {
    const MpiCall *call = outcome->call;
    return (Wait){.end = {call->start.thread, outcome->time_ns, outcome->ordinal, .site = call->start.site},
                  .start_ns = outcome->blocked ? call->start.time : outcome->time_ns,
                  .cause = mark_of(&outcome->cause),
                  .round = outcome->round,
                  .object = outcome->object,
                  .kind = outcome->kind,
                  .blocked = outcome->blocked,
                  .open = call->open};
}

#endif
