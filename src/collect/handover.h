/* Answers traced processes on a socket, from a thread of its own: hands over the pool, and says which
 * functions pass the filters. It answers only those who know the secret in their environment and, unless
 * the collector is root, run as its user.
 */
#ifndef WEFT_COLLECT_HANDOVER_H
#define WEFT_COLLECT_HANDOVER_H

#include <glib.h>

/* Shell-style patterns, each list null or null-terminated. A function is recorded if it matches one of
 * `only`, or there are none, and matches none of `skip`. */
typedef struct FunctionFilter {
    char **only;
    char **skip;
} FunctionFilter;

typedef struct Handover Handover;

/* Listens, under a random name. `filter` must outlive the handover. */
Handover *handover_new(const FunctionFilter *filter, GError **error);
void handover_free(Handover *handover);

const char *handover_name(const Handover *handover);

/* The value of POOL_VARIABLE. */
char *handover_address(const Handover *handover, int pool_fd);

void handover_start(Handover *handover, int pool_fd);

#endif
