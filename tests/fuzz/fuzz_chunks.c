/* What a traced program leaves in the pool: a series of chunks, each a Piece and then its words. */
#include "collect/collector.h"
#include "collect/pids.h"
#include "collect/symbols.h"
#include "fuzz.h"
#include "probe/writer.h"

#include <unistd.h>

enum {
    POOL_BYTES = 128 << 10
};

typedef struct Piece {
    uint8_t words;
    uint8_t committed;
    uint8_t state; /* below the count of events */
    int8_t sequence;
    uint8_t thread;
    uint8_t process;
    uint8_t stream;
    uint8_t flags;
} Piece;

enum {
    IS_LATE = 1,
    IS_FROM_THE_FUTURE = 2,
    HAS_OTHER_PID = 4,
    IS_DRAINED_AT_ONCE = 8,
    HAS_BAD_LABEL = 16,
    HAS_BAD_PROGRESS = 32
};

/* These stand in for symbols.c, so that no path among the words is ever opened. */

Symbols *symbols_new(void) {
    return NULL;
}

void symbols_free(Symbols *symbols) {
    (void)symbols;
}

void symbols_open(Symbols *symbols, const ModuleFile *module) {
    (void)symbols;
    (void)module;
}

char *symbols_name(Symbols *symbols, const ModuleFile *module, uint64_t address, uint64_t *offset) {
    (void)symbols;
    *offset = address % 2;
    return g_strdup(module->build_id);
}

SourcePlace symbols_place(Symbols *symbols, const ModuleFile *module, uint64_t address, WireOp op) {
    (void)symbols;
    (void)op;
    return (SourcePlace){g_strdup(module->build_id), g_strdup(module->path), (int)address};
}

char *name_with_place(const char *name, const SourcePlace *place, const ModuleFile *module,
                      uint64_t address) {
    return address % 2 ? g_strconcat(name, place->file, module->path, NULL) : NULL;
}

void source_place_clear(SourcePlace *place) {
    g_free(place->function);
    g_free(place->file);
}

/* Claims the next small chunk, as a writer does. */
static WireChunk *claim(Pool *pool) {
    char *base = (char *)pool_settings(pool);
    const WireRing *ring = &pool_settings(pool)->rings[POOL_SMALL];
    uint32_t *head = &((WireClaims *)(base + pool_settings(pool)->claims_offset))->rings[POOL_SMALL].head;
    const uint32_t *slots = (const uint32_t *)(base + ring->slots_offset);
    return *head == ring->tail ? NULL : (WireChunk *)(base + slots[(*head)++ & ring->mask]);
}

static void write_header(WireChunk *chunk, Piece piece, const Timebase *timebase) {
    static const uint32_t states[] = {CHUNK_FREE, CHUNK_OPEN, CHUNK_CLOSED, 0};
    WireLabel label = {.base_ticks = piece.flags & IS_FROM_THE_FUTURE ? UINT64_MAX : timebase->origin_raw,
                       .sequence = (uint32_t)piece.sequence,
                       .events_before = (uint32_t)piece.sequence * 16,
                       .thread = piece.thread,
                       .process = piece.process,
                       .pid = piece.flags & HAS_OTHER_PID ? 0 : (uint32_t)getpid(),
                       .tid = piece.thread,
                       .pid_namespace = pids_own_namespace(),
                       .stream = piece.stream,
                       .late = piece.flags & IS_LATE};
    chunk_open(chunk, &label);
    writer_commit(chunk, PROGRESS_START + piece.state / 4 * PROGRESS_EVENT + piece.committed);
    chunk->state = states[piece.state % 4];
    chunk->label_sum += piece.flags & HAS_BAD_LABEL;
    chunk->progress += piece.flags & HAS_BAD_PROGRESS;
}

static void sum_controls(WireWord *words, size_t count) {
    for (size_t at = 0, args; at < count; at += 1 + args) {
        uint32_t code = (uint32_t)words[at];
        args = wire_arg_count(code);
        if (wire_shape(code) == SHAPE_CONTROL && at + args < count)
            words[at] ^= code ^ wire_control_summed(code, &words[at + 1]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(FuzzFile) file = fuzz_file(NULL, 0);
    StoreWriter *writer = fuzz_writer_new(&file);
    Pool *pool = pool_new("fuzz", POOL_BYTES, NULL);
    Timebase timebase = timebase_start(false);
    Collector *collector = collector_new(pool, store_writer_sink(writer), timebase);
    WireChunk *chunk;
    for (Piece piece; size >= sizeof piece && (chunk = claim(pool));) {
        memcpy(&piece, data, sizeof piece);
        size_t words = MIN(piece.words, pool_chunk_words(POOL_SMALL));
        size_t bytes = MIN(words * sizeof(WireWord), size - sizeof piece);
        write_header(chunk, piece, &timebase);
        memcpy(chunk->words, data + sizeof piece, bytes);
        sum_controls(chunk->words, words);
        data += sizeof piece + bytes;
        size -= sizeof piece + bytes;
        if (piece.flags & IS_DRAINED_AT_ONCE)
            collector_flush(collector, 0);
    }
    collector_finish(collector);
    pool_free(pool);
    fuzz_writer_finish(writer, &file);
    return 0;
}
