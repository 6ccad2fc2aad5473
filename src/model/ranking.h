/* Items by falling weight, with ties in their own order.
 *
 * Text shows ten of a million rows and JSON shows all, so only as many are put in order as are asked for.
 */
#ifndef WEFT_MODEL_RANKING_H
#define WEFT_MODEL_RANKING_H

#include <glib.h>
#include <stdint.h>

/* Set the first three fields. The weights must not change afterwards. */
typedef struct Ranking {
    size_t count;
    int64_t (*weigh)(void *context, size_t item);
    void *context;
    uint32_t *order;
    size_t ordered;
} Ranking;

/* The item at a place, which counts from 0 and is below `count`. */
size_t ranking_at(Ranking *ranking, size_t place);

void ranking_clear(Ranking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

#endif
