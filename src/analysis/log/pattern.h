/* What a user looks for in the log's lines. It matches as it is written, and also as a regular expression if
 * it is one, so that "write(3," needs no escapes. Without a capital letter it ignores case. A leading ! turns
 * it round. */
#ifndef WEFT_ANALYSIS_LOG_PATTERN_H
#define WEFT_ANALYSIS_LOG_PATTERN_H

#include "store/trace.h"

typedef struct Pattern {
    char *text; /* as it was written */
    const char *literal;
    GRegex *expression; /* null where it would add nothing */
    GStrv needs;        /* what the expression matches has one of these texts; null if none is known */
    bool ignores_case;
    bool is_negated;
} Pattern;

/* Null for an empty text, or none. */
Pattern *pattern_new(const char *text);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* Lines must be valid UTF-8. A null pattern matches all. */
bool pattern_matches(const Pattern *pattern, const char *line);

/* The next stretch of bytes to highlight, from `*start` on. */
bool pattern_find(const Pattern *pattern, const char *line, int *start, int *end);

/* Ops whose lines cannot match. */
OpSet pattern_rules_out(const Pattern *pattern, Trace *trace);

#endif
