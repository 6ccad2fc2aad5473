/* Two sets of runs side by side: whether the time changed by more than the noise, and what explains it. */
#ifndef WEFT_COMPARE_COMPARISON_H
#define WEFT_COMPARE_COMPARISON_H

#include "analysis/findings/digest.h"
#include "model/report.h"

typedef struct Comparison Comparison;

typedef enum Side {
    SIDE_BEFORE,
    SIDE_AFTER
} Side;

Comparison *comparison_new(void);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* Takes over the digest. Only runs with the same setting, such as "p=4", are compared with each other. */
void comparison_add(Comparison *comparison, Side side, const char *setting, Digest *digest);

/* `slowdown` becomes the largest share by which some setting is slower beyond its noise, or 0. Fails if no
 * setting has runs on both sides. */
gboolean comparison_report(const Comparison *comparison, Report *report, double *slowdown, GError **error);

#endif
