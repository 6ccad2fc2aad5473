/* The tables that SQL and the exporters see. Each gives its rows one at a time, so none needs to fit memory.
 *
 * A selection only chooses rows: those that overlap its window, on its threads. Their values stay true, so a
 * span that crosses the window's edge has its whole duration.
 */
#ifndef WEFT_ANALYSIS_SOURCES_H
#define WEFT_ANALYSIS_SOURCES_H

#include "analysis/analysis.h"
#include "model/table.h"
#include "store/walker.h"

/* Implementations embed this as their first member. */
typedef struct Rows Rows;
struct Rows {
    gboolean (*next)(Rows *rows);
    /* A text lasts until the next call of either function. */
    Value (*value)(Rows *rows, int column);
    void (*free)(Rows *rows);
};

typedef struct Source {
    const char *name;
    const Column *columns;
    size_t column_count;
    /* A query's limits on these columns, where they are named, narrow the selection that `open` gets. */
    const char *thread_column;
    const char *time_column;
    /* `selection` is the Analysis's or a part of it, and outlives the rows. Extra rows do no harm. */
    Rows *(*open)(Analysis *analysis, const Selection *selection);
    /* However narrow, a scan may have to read much of the trace, so it is not to be repeated often. */
    bool is_dear;
} Source;

/* A source lists its columns once, as `#define COLUMNS(X) X(ID, "id", UNIT_ID) ...`. This makes the array
 * `columns` and the numbers COLUMN_ID and so on. */
#define COLUMN_NUMBER_(id, name, unit) COLUMN_##id,
#define COLUMN_ENTRY_(id, name, unit) {name, unit},
#define DEFINE_COLUMNS(LIST) \
    enum { \
        LIST(COLUMN_NUMBER_) \
    }; \
    static const Column columns[] = {LIST(COLUMN_ENTRY_)}

/* Every table, one a line. The source of NAME is `NAME_source`. */
#define SOURCES(X) \
    X(threads) \
    X(spans) \
    X(notes) \
    X(counters) \
    X(locks) \
    X(holds) \
    X(waits) \
    X(messages) \
    X(io) \
    X(states) \
    X(migrations) \
    X(priorities) \
    X(phases) \
    X(params) \
    X(gaps) \
    X(skips) \
    X(counted) \
    X(samples) \
    X(jobs) \
    X(findings) \
    X(trust) \
    /* end of the list */

#define X(name) extern const Source name##_source;
SOURCES(X)
#undef X

/* The rows of a table that is already in memory. `owned` frees it with them. */
Rows *rows_of_table(const Table *table, gboolean owned);

/* The rows of one and then of the other. It takes over both. */
Rows *rows_joined(Rows *first, Rows *second);

/* Rows that are steps of the selected threads, a thread after another. */
typedef struct StepRows StepRows;
struct StepRows {
    Rows rows;
    Trace *trace;
    const Selection *selection;
    Lane lane;
    OpSet ops;
    guint next_thread;
    Walker *walker;
    const Step *step;    /* of the current row */
    uint32_t unfinished; /* spans that were open at the end of the window, and are being followed */
    gboolean past_window;
    GString *text; /* for `value` to build texts in */
};

/* Gives a row for each INSTANT and each END among `ops`; spans that outlast the window are followed to their
 * true ends. Only `value` is left to write. */
Rows *step_rows_new(Trace *trace, const Selection *selection, Lane lane, OpSet ops,
                    Value (*value)(Rows *, int));

#endif
