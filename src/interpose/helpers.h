/* Finds the locking and waiting functions of standard libraries, parking_lot and Abseil in a program.
 *
 * Without optimisation, every std::mutex in a program is locked from one line of __gthread_mutex_lock, and
 * every Rust thread waits on one line of futex_wait. These helpers are known by their names in a file's
 * symbol table, which is read once. Signal-safe.
 */
#ifndef WEFT_INTERPOSE_HELPERS_H
#define WEFT_INTERPOSE_HELPERS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

typedef enum Helper {
    HELPER_NONE,
    HELPER_ANY,
    HELPER_OF_LOCK /* in which a thread waits for a lock, on a word that does not show it */
} Helper;

Helper weft_returns_to_helper(const void *return_address);

bool weft_program_has_symbols(void);

typedef enum Runtime {
    RUNTIME_OPENMP = 1,
    RUNTIME_MPI = 2
} Runtime;

/* Whether the program's own symbols show that it is linked in. */
bool weft_program_holds(Runtime runtime);

/* Forgets the helpers of files that are no longer loaded. */
void weft_forget_unloaded_helpers(void);

#pragma GCC visibility pop

#endif
