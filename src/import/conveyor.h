/* Carries parcels of bytes to a second thread, which takes them in their order while the next are filled.
 *
 * One thread loads it. What `take` uses belongs to the second thread from a send until the next drain.
 */
#ifndef WEFT_IMPORT_CONVEYOR_H
#define WEFT_IMPORT_CONVEYOR_H

#include <glib.h>

typedef struct Conveyor Conveyor;

/* Once `take` has given FALSE, it gets no more parcels. */
Conveyor *conveyor_new(gboolean (*take)(void *context, const GString *parcel), void *context);

/* Waits for the parcels that were sent. */
void conveyor_free(Conveyor *conveyor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conveyor, conveyor_free)

/* The parcel that is being filled. Its bytes start aligned. */
GString *conveyor_parcel(Conveyor *conveyor);

/* Begins a new parcel. FALSE if it has become known that `take` wants no more. */
gboolean conveyor_send(Conveyor *conveyor);

/* Waits for those that were sent, and takes the one that is being filled on this thread. Says whether `take`
 * wants more. */
gboolean conveyor_drain(Conveyor *conveyor);

#endif
