/* The answers of the API, each of which writes the members of its type in web/src/api.ts. */
#ifndef WEFT_SERVE_ANSWERS_H
#define WEFT_SERVE_ANSWERS_H

#include "analysis/analysis.h"
#include "serve/api.h"
#include "serve/question.h"
#include "serve/reply.h"
#include "serve/state_bars.h"
#include "store/pyramid.h"

/* What answers keep from one question to the next. A desk belongs to one thread at a time. */
typedef struct Desk {
    Trace *trace;
    Analysis *whole;
    Analysis *part; /* of the last selection that was not the whole, or null */
    Pyramid *pyramid;
    StateSums *state_sums;
    Preparation *prepare;
} Desk;

/* `recorded` is the trace as it was recorded, if `trace` is corrected. */
Desk *desk_new(Trace *trace, Analysis *recorded, Preparation *prepare);
void desk_free(Desk *desk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Desk, desk_free)

/* It lasts until the next call. */
Analysis *desk_analysis(Desk *desk, const Selection *selection);

typedef gboolean Answer(Desk *desk, const Question *question, Reply *reply, GError **error);

Answer answer_trace;
Answer answer_timeline;
Answer answer_point;
Answer answer_cores;
Answer answer_overlays;
Answer answer_wait;
Answer answer_search;
Answer answer_log;
Answer answer_section;
Answer answer_sql;

/* Every section that there is, as Report. */
GPtrArray *all_reports(Analysis *analysis);

/* A BarKind, or "note". */
const char *site_kind_name(const Trace *trace, uint32_t site);

#endif
