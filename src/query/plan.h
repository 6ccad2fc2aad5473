/* How one loop of a query reads a table: the columns that it uses, and the limits that its rows must meet. */
#ifndef WEFT_QUERY_PLAN_H
#define WEFT_QUERY_PLAN_H

#include "analysis/sources.h"

#include <sqlite3.h>

enum {
    MOST_LIMITS = 8
};

typedef enum Comparison {
    EQUALS,
    AT_LEAST,
    AT_MOST
} Comparison;

typedef struct Limit {
    int column;
    Comparison comparison;
} Limit;

/* SQLite still checks every row itself, so a limit only has to keep the rows that could match. It has no
 * padding, so that plans can be compared as bytes. */
typedef struct Plan {
    uint64_t used_columns;
    size_t limit_count;
    Limit limits[MOST_LIMITS]; /* in the order of the values that a scan is given */
} Plan;

/* Also tells SQLite which values to pass, and what the plan costs. */
Plan plan_choose(const Trace *trace, const Source *source, sqlite3_index_info *info);

/* Narrows a selection by the limits on thread and time. `one_thread` may become its threads. */
Selection plan_narrow(const Plan *plan, const Source *source, const Analysis *analysis,
                      sqlite3_value **values, GPtrArray *one_thread);

static inline gboolean plan_uses(const Plan *plan, size_t column) {
    return (plan->used_columns >> MIN(column, 63) & 1) != 0;
}

#endif
