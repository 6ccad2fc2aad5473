/* Quantities as people read and write them. */
#ifndef WEFT_MODEL_UNITS_H
#define WEFT_MODEL_UNITS_H

#include <glib.h>
#include <stdint.h>

/* Returned by value, so that `duration_text(ns).text` can be passed straight to printf. */
typedef struct ShortText {
    char text[32];
} ShortText;

ShortText duration_text(int64_t ns);         /* 4.02 s, 250 us */
ShortText time_text(int64_t ns);             /* 1.000250 s */
ShortText clock_text(int64_t ns);            /* 00:00:01.000250 */
ShortText bytes_text(int64_t bytes);         /* 1.6 MB */
ShortText count_text(int64_t count);         /* 1,234,567 */
ShortText rounded_count_text(int64_t count); /* 1.2 M */
ShortText share_text(double share);          /* 0.8%, 44% */

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Reads "250us" or "1.5 s". Only 0 needs no unit. */
gboolean duration_parse(const char *text, int64_t *ns, GError **error);

/* Reads "2%" as 0.02. The share must be above 0 and at most 100%. */
gboolean share_parse(const char *text, double *share, GError **error);

/* Reads a duration, or a time as clock_text writes it; the hours may be left out. */
gboolean time_parse(const char *text, int64_t *ns, GError **error);

/* Reads "64M" or "512kB", in powers of 1,024. */
gboolean bytes_parse(const char *text, int64_t *bytes, GError **error);

#endif
