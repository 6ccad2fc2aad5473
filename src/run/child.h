/* The traced command as a child process: started exactly as a shell would have started it, and watched with
 * all its descendants. There is one at a time, since it takes over this process's signals.
 */
#ifndef WEFT_RUN_CHILD_H
#define WEFT_RUN_CHILD_H

#include "collect/collector.h"
#include "probe/port/linux/launch.h"

#include <sys/types.h>

typedef struct Child {
    pid_t pid;
    bool ended;
    int wait_status;
    bool descendants_left;
} Child;

/* Fails as a shell would for a command that is missing or cannot be executed. */
gboolean child_find(const char *command, char *path, size_t size, GError **error);

/* Call this before anything that could raise SIGXFSZ or SIGPIPE. The child gets the dispositions back, and
 * the last signal for it that came before it started. */
void child_take_signals(void);

/* Signals, and the end of any descendant, wake `pool` until child_restore_signals. No other thread may exist.
 */
gboolean child_launch(Child *child, char *const *argv, const Launch *launch, Pool *pool, GError **error);

/* The same waking, for a collector without a child. */
void child_wake_on_signals(Pool *pool);

/* Has a signal-safe function called at each signal that is to end the command. */
void child_on_end_request(void (*handler)(void));

/* For a child that another process collects, or none does. */
void child_await(Child *child, bool descendants_too);

/* Reaps whatever has ended, after `collector` has seen it off. */
void child_poll(Child *child, Collector *collector);

/* Whether a signal has asked Weft to stop since the child ended. */
bool child_stop_requested(void);

/* The last SIGINT, SIGQUIT or SIGTERM that came from outside, or 0. */
int child_interruption(void);

typedef struct ChildSignals {
    bool asked_to_end;
    bool was_continued;
} ChildSignals;

/* What Weft's own signals have said since the last call. */
ChildSignals child_take_news(void);

void child_restore_signals(void);

#endif
