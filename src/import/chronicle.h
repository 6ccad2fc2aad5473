/* Gathers what the tasks of a message-passing program did, in any order, and then feeds it to a sink.
 *
 * Times are nanoseconds on any one clock, within 72 years of its zero. A task is a thread of a node,
 * and a node becomes a process with a rank. Messages take the shape of wire/mpi.h, so that its analyses
 * apply.
 */
#ifndef WEFT_IMPORT_CHRONICLE_H
#define WEFT_IMPORT_CHRONICLE_H

#include "model/sink.h"
#include "wire/mpi.h"

#include <glib.h>

#define EVERY_NODE INT64_MIN
#define NO_NODE (INT64_MIN + 1)

typedef struct Chronicle Chronicle;

/* Its texts come from chronicle_text, and are null until they are known. */
typedef struct Task {
    int64_t node;
    int64_t thread;
    const char *name;
    const char *program;
    const char *host;
    int64_t parent_node;
    gboolean may_only_launch; /* if it enters no span, it is no part of the program, and gets no rank */

    /* The rest is the chronicle's own. */
    uint32_t index;
    uint32_t id;
    gboolean has_entered;
    int64_t first_ns;
    int64_t last_ns;
    struct Node *home;
    uint64_t untold; /* deeds */
    GArray *open_spans;
    guint begun_spans;
    int64_t now_ns;
    uint32_t open_calls;
} Task;

typedef struct Mail {
    int64_t peer; /* a node; a send may go to EVERY_NODE but its own */
    int64_t tag;
    int64_t bytes;
    int64_t channel; /* from chronicle_channel */
} Mail;

typedef struct Transfer {
    int64_t file; /* from chronicle_file, or 0 for the one that the node last used with this descriptor */
    int64_t descriptor;
    int64_t bytes;
    int64_t position; /* or -1 */
} Transfer;

Chronicle *chronicle_new(Sink *sink);
void chronicle_free(Chronicle *chronicle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chronicle, chronicle_free)

/* What there is too much of, once a limit is passed, and otherwise null. */
const char *chronicle_excess(const Chronicle *chronicle);

/* Ranks will count the nodes from 0, since their own numbers are no ranks. */
void chronicle_renumber_nodes(Chronicle *chronicle);

/* What passed the messages. The text is static. */
void chronicle_name_library(Chronicle *chronicle, const char *name);

/* Some of its plain spans are calls that may have waited. Unless it has MPI's, its waits are then unknown. */
void chronicle_hide_waits(Chronicle *chronicle);

/* These give the same result for the same arguments. */
Task *chronicle_task(Chronicle *chronicle, int64_t node, int64_t thread);
const char *chronicle_text(Chronicle *chronicle, const char *text);
uint32_t chronicle_site(Chronicle *chronicle, WireOp op, const char *name);
uint32_t chronicle_call_site(Chronicle *chronicle, CallRole role, const char *name);
uint32_t chronicle_channel(Chronicle *chronicle, const char *name);
uint32_t chronicle_file(Chronicle *chronicle, const char *path);

/* A site like `base`, with a number after its name unless it stays the only one. */
uint32_t chronicle_numbered_site(Chronicle *chronicle, uint32_t base, uint32_t number);

/* Shows that the task lived at this time, as all that follow do too. */
void chronicle_touch(Chronicle *chronicle, Task *task, int64_t ns);

void chronicle_enter(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site);
void chronicle_leave(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site);

/* It enters if anything ever leaves the site, and is otherwise a note of the site's name. */
void chronicle_mark(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site);

/* `transfer` is for a site of I/O, and otherwise null. */
void chronicle_span(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site, int64_t duration_ns,
                    const Transfer *transfer);

/* `value` is the argument of the site's op. */
void chronicle_count(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site, uint64_t value);

void chronicle_note(Chronicle *chronicle, Task *task, int64_t ns, const char *text);
void chronicle_send(Chronicle *chronicle, Task *task, int64_t ns, Mail mail);

/* A call with ROLE_WAIT that it falls in, or that ends at its time, waited for it. */
void chronicle_receive(Chronicle *chronicle, Task *task, int64_t ns, Mail mail);

/* Counts an event that cannot be used. */
void chronicle_skip(Chronicle *chronicle);

/* Feeds the sink, and gives the time that became the trace's 0. */
gboolean chronicle_finish(Chronicle *chronicle, int64_t *origin_ns, GError **error);

#endif
