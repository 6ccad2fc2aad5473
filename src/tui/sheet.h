/* The part of the log that the pager has at hand: every line of one stretch of time, which grows at either
 * end.
 *
 * Going up reads a window whose length the index chooses, so it costs the same anywhere in any trace.
 */
#ifndef WEFT_TUI_SHEET_H
#define WEFT_TUI_SHEET_H

#include "analysis/log/log.h"
#include "analysis/log/pattern.h"
#include "tui/view.h"

typedef struct Line {
    LineId id;
    int cpu;
    uint32_t depth;
    bool failed; /* it is a call that returned an error */
    char text[]; /* safe for a terminal */
} Line;

/* Reading shows its progress on the display, which may be drawn meanwhile. */
typedef struct Sheet {
    Display *display;
    LogKinds kinds;
    bool tells_cpus;
    Pattern *filter;       /* not owned, and may be null */
    const Pattern *sought; /* the same, for a sheet that a search uses */

    GPtrArray *lines; /* of Line */
    int64_t from_ns;
    int64_t to_ns;        /* included */
    bool was_interrupted; /* nothing more is read until this is cleared */
} Sheet;

/* Empties it, just before the lines of this time. */
void sheet_reset(Sheet *sheet, int64_t time_ns);
void sheet_clear(Sheet *sheet);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sheet, sheet_clear)

/* These add at least so many lines, if the log has them. The lines of one time always come together. */
void sheet_read_down(Sheet *sheet, guint count);

/* Returns how many it added. */
guint sheet_read_up(Sheet *sheet, guint count);

/* Moves on to the end of the log, keeping the lines that it has if they are fewer than `count` from there. */
void sheet_read_end(Sheet *sheet, guint count);

/* Drops what is later than a time. */
void sheet_cut(Sheet *sheet, int64_t time_ns);

/* The index of a line, or else of the first that is no earlier. It may be the count of lines. */
guint sheet_find(const Sheet *sheet, const LineId *id);

static inline Line *sheet_line(const Sheet *sheet, int64_t index) {
    return index >= 0 && index < sheet->lines->len ? sheet->lines->pdata[index] : NULL;
}

static inline bool sheet_has_start(const Sheet *sheet) {
    return sheet->from_ns <= sheet->display->selection.from_ns;
}

static inline bool sheet_has_end(const Sheet *sheet) {
    return sheet->to_ns >= display_end_ns(sheet->display);
}

#endif
