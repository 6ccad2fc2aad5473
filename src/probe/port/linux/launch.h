/* What it takes for a new program to be traced, for `weft record` and the exec wrappers alike.
 *
 * Nothing here allocates or writes outside its arguments, so it is safe in the child of a vfork.
 */
#ifndef WEFT_PROBE_LAUNCH_H
#define WEFT_PROBE_LAUNCH_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Launch {
    const char *library; /* the path to preload */
    const char *address; /* the value of POOL_VARIABLE */
    bool preload;        /* false takes the library out of the environment instead */
} Launch;

typedef struct ProgramCheck {
    bool executable;
    bool preload;           /* false where trying would make the loader complain or fail */
    const char *blind_spot; /* why its library calls will not be seen, or null */
} ProgramCheck;

#pragma GCC visibility push(hidden)

/* Finds a command as execvp would. */
bool weft_find_program(const char *command, char *path, size_t size);

ProgramCheck weft_check_program(const char *path, const char *library);

/* The bytes of pointer-aligned storage that weft_launch_environment needs. */
size_t weft_launch_environment_bytes(const Launch *launch, char *const *environment);

/* The environment with Weft's variables in place. It is `environment` itself if nothing had to change, and
 * otherwise lives in `storage`. */
char *const *weft_launch_environment(const Launch *launch, char *const *environment, void *storage);

#pragma GCC visibility pop

#endif
