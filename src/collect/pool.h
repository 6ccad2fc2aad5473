/* The collector's side of the shared pool: makes it, grows it, and learns which chunks writers have claimed.
 *
 * It keeps its own copy of everything that it relies on, since a traced program can overwrite the rest.
 * One thread uses a pool; pool_wake is safe from any, and from signal handlers.
 */
#ifndef WEFT_COLLECT_POOL_H
#define WEFT_COLLECT_POOL_H

#include "wire/pool.h"

#include <glib.h>
#include <stdbool.h>

typedef struct Pool Pool;

typedef struct PoolChunk {
    WireChunk *memory;
    PoolSize size;
} PoolChunk;

/* The pool stays within `most_bytes` and the limit on file size. The calling thread must be the one to free
 * it, and may use no robust mutex until then: its death ends the recording. */
Pool *pool_new(const char *name, uint32_t most_bytes, GError **error);

/* Closes it first. */
void pool_free(Pool *pool);

int pool_fd(const Pool *pool);

/* For the settings that writers read, to be filled before the first one comes. */
WirePool *pool_settings(Pool *pool);

/* Gives the next claimed chunk that has an intact label, in the order of the claims for each size. */
bool pool_take_claim(Pool *pool, PoolChunk *chunk, WireLabel *label);

/* Claimed chunks that were never given, since their labels had been overwritten. */
uint64_t pool_nameless_chunks(const Pool *pool);

void pool_release(Pool *pool, PoolChunk chunk);

/* Whether threads are short of small chunks, which ended threads may be holding. */
bool pool_is_short(const Pool *pool);

/* Grows the pool as its use asks. `held` counts the small chunks that live threads are still filling. */
void pool_adapt(Pool *pool, uint32_t held, int64_t now_ns);

/* Shows writers that the collector is alive, and wakes those that wait for chunks. */
void pool_beat(Pool *pool);

/* Sleeps until chunks run low, pool_wake is called or the time is up. */
void pool_sleep(Pool *pool, int64_t timeout_ns);
void pool_wake(Pool *pool);

/* Whether a writer has raised an alert that has not been taken. */
bool pool_is_alerted(const Pool *pool);

/* Returns the wire id of the thread that raised the latest. */
uint32_t pool_take_alerts(Pool *pool);

/* Lets the writers go on that wait for the alerts taken so far. */
void pool_answer_alerts(Pool *pool);

/* What writers need to hide a pause from the program. */
void pool_set_paused(Pool *pool, bool is_paused);
void pool_note_paused(Pool *pool, int pid);

/* Tells writers that the recording is over. */
void pool_close(Pool *pool);

/* Events that writers could not write; -1 if the count has been overwritten. */
int64_t pool_lost(const Pool *pool);

#endif
