/* Where in the code the costs that fall on threads' work lie.
 *
 * Work belongs to the regions and instrumented functions that were open. Outside those it belongs to the
 * functions that were sampled, and without samples it is named after the call that it led up to.
 */
#ifndef WEFT_ANALYSIS_COSTS_PLACES_H
#define WEFT_ANALYSIS_COSTS_PLACES_H

#include "analysis/analysis.h"
#include "model/table.h"

typedef enum Cost {
    COST_BLAME,  /* waiting that it caused */
    COST_PATH,   /* time on the critical path */
    COST_SERIAL, /* these two are core time, as in cores.h */
    COST_UNEVEN,
    COST_COUNT
} Cost;

typedef struct Costs {
    double ns __attribute__((vector_size(COST_COUNT * sizeof(double)), aligned(8)));
} Costs;

typedef enum PlaceKind {
    PLACE_REGION,
    PLACE_FUNCTION,
    PLACE_SAMPLED,
    PLACE_UNNAMED
} PlaceKind;

/* One name on the threads of one role. */
typedef struct Place {
    const char *name; /* equal names have equal pointers */
    PlaceKind kind;
    uint32_t role;
    uint32_t site; /* of a sampled function, its hottest line if one stands out; 0 if unknown */
    uint32_t depth;
    Costs self;
    Costs total;    /* with all that it called */
    double wall_ns; /* the same, whether it cost anything or not */
} Place;

/* Of Place. It lasts as long as the Analysis. */
const GPtrArray *places_of(Analysis *analysis);

/* The region or function that best explains `cost_ns` on a role, or else a module without symbols. Null if
 * none bears much of it. */
const Place *place_to_blame(const GPtrArray *places, uint32_t role, Cost cost, double cost_ns);

/* Places by their own cost, with its share of `all_ns`. */
Table *place_table(Analysis *analysis, Cost cost, double all_ns);

#endif
