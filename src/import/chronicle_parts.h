/* What gathering a chronicle and telling it share. */
#ifndef WEFT_IMPORT_CHRONICLE_PARTS_H
#define WEFT_IMPORT_CHRONICLE_PARTS_H

#include "files/sorter.h"
#include "import/chronicle.h"
#include "model/idmap.h"

typedef enum DeedKind {
    DEED_ENTER,
    DEED_LEAVE,
    DEED_MARK,
    DEED_SPAN,    /* a duration, and perhaps a Transfer */
    DEED_INSTANT, /* its arguments */
    DEED_SEND,    /* a Mail */
    DEED_RECEIVE
} DeedKind;

/* An item of the sorter, whose key is its time. */
typedef struct Deed {
    uint32_t task;
    uint32_t site : 24;
    uint32_t kind : 8;
    uint64_t words[];
} Deed;

typedef struct Place {
    const char *name;
    WireOp op;
    CallRole role;
    gboolean is_marked;
    gboolean is_left;
    uint32_t first_numbered; /* the first site that was made from it, and its number */
    uint32_t first_number;
} Place;

typedef struct Node {
    int64_t number;
    IdMap tasks;
    uint32_t process;
    int64_t rank;
    uint64_t operations;
    IdMap communicators; /* by channel */
    IdMap files;         /* by descriptor */
} Node;

typedef struct MessageSites {
    uint32_t send;
    uint32_t receive;
    uint32_t finish;
} MessageSites;

struct Chronicle {
    Sink *sink;
    Sorter *sorter;
    GStringChunk *texts;
    size_t text_bytes;
    GPtrArray *nodes;
    IdMap nodes_by_number;
    GPtrArray *tasks;
    GArray *places;      /* by site */
    GPtrArray *channels; /* their names */
    IdMap by_name;       /* a 64-bit hash of a text and what it stands for -> an id */
    IdMap numbered;
    uint32_t object_count;
    uint32_t note_site;
    MessageSites message_sites;
    const char *library;
    gboolean hides_waits;
    gboolean has_mail;
    gboolean renumbers;
    uint32_t rank_count;
    int64_t origin_ns;
    int64_t skipped;
};

static inline Place *place_of(const Chronicle *chronicle, uint32_t site) {
    return &g_array_index(chronicle->places, Place, site);
}

uint32_t chronicle_add_object(Chronicle *chronicle, Object object);

GArray *open_spans_new(void);

/* Gives the sink the sorted deeds as events. Every task has its id, and every node its rank. */
void chronicle_tell(Chronicle *chronicle);

#endif
