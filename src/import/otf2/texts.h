/* An archive's strings. There may be one for every note, so those with the usual ids, which count from 0, are
 * kept in temporary files and not in memory. */
#ifndef WEFT_IMPORT_OTF2_TEXTS_H
#define WEFT_IMPORT_OTF2_TEXTS_H

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

typedef struct TextFile {
    FILE *stream;
    uint64_t size;
    GMappedFile *mapped;
} TextFile;

/* It starts zeroed. */
typedef struct Texts {
    TextFile bytes;
    TextFile offsets;
} Texts;

gboolean texts_begin(Texts *texts, GError **error);

/* FALSE, and the text is not kept, unless its id is the next. */
gboolean texts_add(Texts *texts, uint64_t id, const char *text);

gboolean texts_finish(Texts *texts, GError **error);

/* Once they are finished. Null for an id that was not kept. */
const char *texts_get(const Texts *texts, uint64_t id);

void texts_clear(Texts *texts);

#endif
