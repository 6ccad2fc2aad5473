/* A thread's random events, beside a brute-force model of what a reader must make of them.
 *
 * The model shares no logic with the store. The same mix and thread always give the same events.
 */
#ifndef WEFT_TESTS_SCRIPT_H
#define WEFT_TESTS_SCRIPT_H

#include "store/walker.h"

typedef struct Mix {
    uint32_t seed;
    uint32_t events;
    uint32_t usual_depth;  /* the nesting drifts towards it */
    uint32_t call_percent; /* events with arguments */
    uint32_t lock_count;
    uint32_t lock_percent;
    uint32_t fault_percent; /* events that the sink must repair */
} Mix;

typedef struct ModelStep {
    int64_t time;
    uint64_t ordinal;
    uint32_t site;
    WireShape shape;
    StepOrigin origin;
    uint32_t depth;
    uint32_t arg_count;
    uint32_t first_arg; /* in Script.args */
    int64_t start;
    int64_t children;
    uint32_t hold_count;
    int64_t released_start; /* -1 unless it ended a hold */
} ModelStep;

typedef struct Script {
    uint32_t thread;
    int64_t end_ns;
    GArray *times; /* what the sink is given */
    GArray *codes;
    GArray *args;
    GArray *steps; /* of ModelStep, one for each event that is stored */
    int64_t cut_spans;
    int64_t unmatched_ends;
    int64_t backward_steps;
} Script;

Script *script_new(Mix mix, uint32_t thread);
void script_free(Script *script);

static inline const ModelStep *model_step(const GArray *steps, size_t index) {
    return &g_array_index(steps, ModelStep, index);
}

/* The steps that a walker with these limits must give. */
GArray *script_window(const Script *script, int64_t from_ns, int64_t to_ns, OpSet wanted);

/* Asserts that a walker's step is the expected one. */
void script_check_step(const Script *script, const Step *step, const ModelStep *expected);

/* A temporary trace of threads 1 and up, whose scripts were fed to a sink in turns of random length. */
typedef struct Scripted {
    char *path;
    GPtrArray *scripts;
} Scripted;

/* A turn has at most `longest_turn` events, and one in `turns_per_checkpoint` ends with a checkpoint. */
Scripted scripted_write(Mix mix, uint32_t thread_count, uint32_t longest_turn, uint32_t turns_per_checkpoint);
void scripted_clear(Scripted *scripted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scripted, scripted_clear)

#endif
