/* Passes a signal on to a child, unless the child has had it already because it went to the whole process
 * group, as Ctrl-C and `kill %1` do. Many programs take a second signal as an order to quit without tidying.
 */
#ifndef WEFT_RUN_RELAY_H
#define WEFT_RUN_RELAY_H

#include <signal.h>
#include <stdbool.h>

typedef struct Witness {
    pid_t pid; /* 0 if there is none */
    int line;
} Witness;

typedef struct Relay {
    Witness inside;
    Witness outside;
    bool is_busy;
} Relay;

/* A relay that is only zeroed, or could not start, passes on all but the terminal's signals. */
void relay_start(Relay *relay);
void relay_end(Relay *relay);

/* Call it for every signal that is taken, with 0 while there is no child. Signal-safe, in a handler that
 * blocks the other signals. */
void relay_pass(Relay *relay, const siginfo_t *info, pid_t child);

#endif
