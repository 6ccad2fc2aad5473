/* What the three passes over trace-event JSON share.
 *
 * trace_event.c reads the file, whose events trace_event_members.c puts in two sorters. trace_event_pairs.c
 * takes the first, of events that mean something only with others, and adds what they make to the second.
 * trace_event_rows.c nests that for the sink.
 */
#ifndef WEFT_IMPORT_TRACE_EVENT_PARTS_H
#define WEFT_IMPORT_TRACE_EVENT_PARTS_H

#include "files/sorter.h"
#include "import/json_reader.h"
#include "import/trace_event.h"
#include "model/idmap.h"
#include "model/sink.h"
#include "model/span_args.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define NEVER_ENDS INT64_MAX

typedef enum ItemKind {
    ITEM_BEGIN, /* `key` tells the stack that it is on; `words` are its arguments */
    ITEM_END,
    ITEM_PROFILE, /* `key` tells the profile, which starts at `end_ns` */
    ITEM_CHUNK,   /* `words` are pairs of a frame and the ns since the sample before */
    /* The rest go to the second sorter. */
    ITEM_COMPLETE,
    ITEM_PAIRED, /* `depth` is how many others were open on its stack */
    ITEM_INSTANT,
    ITEM_SAMPLE /* `key` is its frame, or 0 if it has only a site */
} ItemKind;

/* Its key in a sorter is its time, and its tie is its position in the file. */
typedef struct Item {
    uint32_t row;
    uint32_t site;
    uint32_t depth;
    uint32_t kind;
    int64_t end_ns;
    uint64_t key;
} Item;

/* They follow it. */
static inline const uint64_t *item_words(const Item *item) {
    return (const uint64_t *)(item + 1);
}

typedef struct EventProcess {
    Process record;
    int64_t rank;
    gboolean is_used;
} EventProcess;

/* It becomes a thread, if it gets events. Async spans come with the row of their category, which gets none
 * itself, and go to its extra rows. */
typedef struct Row {
    EventProcess *process;
    int64_t tid;
    const char *name;
    uint32_t index;
    gboolean is_async;
    int64_t read_ns; /* the start and end of its last event in the file */
    int64_t read_end_ns;
    uint64_t untold; /* items in the second sorter */

    /* The rest is trace_event_rows.c's own. */
    gboolean is_used;
    int64_t first_ns;
    int64_t last_ns;
    int64_t last_sample_ns;
    int64_t complete_ns; /* when its last ITEM_COMPLETE began */
    GArray *open;
    uint32_t open_pairs;
    GArray *extras; /* a heap */
    uint64_t key;   /* of the spans that an extra row now has */
} Row;

typedef struct StackFrame {
    uint32_t site;
    uint64_t parent; /* its key, or 0 */
} StackFrame;

typedef struct EventImport {
    Sink *sink;
    Sorter *halves;
    Sorter *items;
    GPtrArray *processes;
    GPtrArray *rows;
    IdMap by_hash;      /* processes, rows and sites */
    GArray *site_names; /* a hash for each site, or 0 if it has no name */
    GArray *frames;
    IdMap frames_by_key; /* 1 + an index */
    GStringChunk *texts;
    size_t text_bytes;
    int64_t named_ids;
    size_t unended; /* begins, in the order of the file, and no more than the words of their arguments */
    size_t unended_words;
    int64_t origin_ns;
    int64_t latest_ns;
    int64_t position; /* of the latest event in the file */
    int64_t timed_events;
    int64_t unordered;
    int64_t unread; /* events of kinds that Weft has no place for */
    int64_t skipped;
    int64_t shortened;  /* arguments and notes that did not fit whole */
    const char *excess; /* what there is too much of, once a limit is passed */
} EventImport;

static inline uint64_t hash_text(const GString *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text->str, text->len, seed);
}

static inline uint32_t item_word_count(const SortedItem *sorted) {
    return (uint32_t)((sorted->size - sizeof(Item)) / sizeof(uint64_t));
}

EventImport *event_import_new(Sink *sink);
void event_import_free(EventImport *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventImport, event_import_free)

/* These give the same result for the same arguments. Ids are texts, which are usually digits. */
EventProcess *event_process(EventImport *import, const GString *pid);
Row *event_thread(EventImport *import, const GString *pid, const GString *tid);
Row *event_async_row(EventImport *import, const GString *pid, const GString *category);
uint32_t event_site(EventImport *import, Site *site);

Row *event_add_row(EventImport *import, EventProcess *process, int64_t tid, const char *name);
const char *event_keep_text(EventImport *import, const char *text);
void event_add_frame(EventImport *import, uint64_t key, Site site, uint64_t parent);

static inline void event_add(EventImport *import, int64_t ns, int64_t position, Item item,
                             const uint64_t *words, size_t count) {
    gboolean is_whole = item.kind >= ITEM_COMPLETE;
    if (is_whole) {
        ((Row *)import->rows->pdata[item.row])->untold++;
        import->origin_ns = MIN(import->origin_ns, ns);
        import->latest_ns = MAX(import->latest_ns, item.end_ns == NEVER_ENDS ? ns : item.end_ns);
    }
    Item *place = sorter_add(is_whole ? import->items : import->halves, ns, position,
                             sizeof item + count * sizeof *words);
    *place = item;
    if (count > 0)
        memcpy(place + 1, words, count * sizeof *words);
}

/* Lays out as many members of a JSON object as fit, and gives the count of words. Those of `later`, which may
 * be null, replace those of the same name. */
uint32_t event_pack_args(EventImport *import, uint64_t words[WIRE_MAX_ARGS], const GString *args,
                         const GString *later);

/* Reads the file's `stackFrames`, and the `args` of V8's events Profile and ProfileChunk. */
void event_read_frames(EventImport *import, JsonReader *json);
void event_read_profile(EventImport *import, int64_t ns, int64_t position, Item item, const GString *args);

/* Refuses a file of begins that never end while it is read, and not only once it is sorted. */
void event_count_open(EventImport *import, gboolean begins, uint32_t word_count);

void event_pair_halves(EventImport *import);
void event_tell_rows(EventImport *import);

#endif
