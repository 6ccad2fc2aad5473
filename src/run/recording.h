/* One recording from start to finish: wires the command, the collector and the file together. */
#ifndef WEFT_RUN_RECORDING_H
#define WEFT_RUN_RECORDING_H

#include "collect/handover.h"
#include "model/scheduler.h"
#include "probe/port/linux/launch.h"
#include "run/members.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    DEFAULT_SAMPLE_RATE = 199 /* out of step with the usual periods */
};

typedef struct RecordingOptions {
    char **command;
    const char *output; /* null picks an unused name */
    bool wait_for_descendants;
    bool system_clock; /* even where the CPU's counter is stable */
    bool calibrate;
    double budget; /* the share of a thread's time that its probes may take; 0 for any */
    uint32_t buffer_bytes;
    uint32_t function_depth;
    FunctionFilter functions;
    SchedulerAccess scheduler; /* the most to use */
    bool insist_on_scheduler;  /* fail with any less */
    int64_t sample_period_ns;  /* 0 for no samples */
    GHashTable *deadlines;     /* from a name to its int64_t ns */
    uint32_t fp_exceptions;    /* FP_FLAG bits */

    /* Each of these is 0 or null where it is not wanted. */
    int64_t ring_bytes;
    int64_t delay_ns;
    int64_t duration_ns;
    char **pause_on_notes; /* they must fit POOL_PATTERN_BYTES */
    bool pause_on_miss;
    const char *plan_path; /* this and the next are WirePool's */
    uint32_t shake_seed;
    /* Gives a command to run untraced in place of `command`, which it is to start as the launch says. */
    GStrv (*debugger)(char **command, const Launch *launch);
    void (*on_start)(void *context, const char *path); /* once the file can be read and controlled */
    void *start_context;
    void (*on_news)(const char *message); /* for the user, while the command runs */
} RecordingOptions;

typedef struct Recorded {
    char *path;
    int wait_status;
    GStrv left_running;
    GError *incomplete; /* why the file lacks some of the recording, or null */
} Recorded;

/* Fails only if the command was not started. This process's standard input and output are given up to the
 * command. No other thread may exist. */
gboolean recording_run(const RecordingOptions *options, Recorded *recorded, GError **error);

/* Collects for the ranks of one host, which start their own commands, until all have ended. Frees `members`.
 */
void recording_serve(const RecordingOptions *options, Members *members);

/* The words as a shell would take them. */
char *command_line(char **words);

/* Whether both paths lead to one regular file. */
gboolean is_same_file(const char *first, const char *second);

void recorded_clear(Recorded *recorded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recorded, recorded_clear)

#endif
