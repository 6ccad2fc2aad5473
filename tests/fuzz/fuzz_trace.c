/* A .weft file, and all that reads one: walkers, outlines, the log, a replay's plan, sections and tables.
 *
 * The file's first byte chooses one of these readers, so that a run is short. A true trace gets them all.
 * Each block is sealed anew, to reach up to the next sync. The seeds' records are in zstd frames of raw
 * blocks, so that a changed byte is a changed field.
 */
#include "analysis/log/log.h"
#include "analysis/sections.h"
#include "analysis/sources.h"
#include "fuzz.h"
#include "render/layout.h"
#include "run/script.h"
#include "store/outline.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* A change of length spoils a whole block. So most runs get several changes in place, which seldom go to the
 * letters of a name. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (size > 0 && (*data == *FILE_MAGIC || rand_r(&seed) % 4 == 0))
        *data = (uint8_t)(rand_r(&seed) | 0x80);
    if (size <= sizeof(FileHeader) || rand_r(&seed) % 8 == 0)
        return LLVMFuzzerMutate(data, size, most);
    for (int left = 1 + rand_r(&seed) % 12; left > 0; left--) {
        size_t at;
        do
            at = sizeof(FileHeader) + (size_t)rand_r(&seed) % (size - sizeof(FileHeader));
        while (g_ascii_isgraph(data[at]) && g_ascii_isgraph(data[at - 1]) && rand_r(&seed) % 16 != 0);
        size_t length = rand_r(&seed) % 4 == 0 ? MIN(10, size - at) : 1;
        if (length > 1 && rand_r(&seed) % 2)
            memset(data + at, 0xff, (size_t)rand_r(&seed) % length);
        else
            LLVMFuzzerMutate(data + at, length, length);
    }
    return size;
}

static void seal_blocks(Bytes *file) {
    const uint32_t sync = BLOCK_SYNC;
    size_t size = file->size;
    uint8_t *end = file->data + size;
    for (uint8_t *block = memmem(file->data, size, &sync, sizeof sync);
         block && end - block >= BLOCK_HEADER_BYTES;) {
        uint8_t *payload = block + BLOCK_HEADER_BYTES;
        uint8_t *next = memmem(payload, (size_t)(end - payload), &sync, sizeof sync);
        file->size = (size_t)((next ?: end) - file->data);
        block_end(file, (size_t)(block - file->data), (BlockType)(block[sizeof sync] % 16));
        block = next;
    }
    file->size = size;
}

static void walk(Analysis *analysis) {
    fuzz_walk(analysis->trace);
}

static void draw(Analysis *analysis) {
    Trace *trace = analysis->trace;
    g_autoptr(Pyramid) pyramid = pyramid_new(trace);
    for (guint i = 0; i < trace->threads->len; i++) {
        OutlineRequest request = {
            .to_ns = trace->end_ns, .grain_ns = trace->end_ns / 16 + 1, .budget = i % 2 ? 0 : 10000};
        Outline outline = outline_of(pyramid, trace->threads->pdata[i], &request);
        outline_clear(&outline);
    }
}

static void describe_lines(Analysis *analysis) {
    g_autoptr(Log) log = log_new(analysis);
    g_autoptr(GString) text = g_string_new(NULL);
    while (log_next(log))
        log_describe(log, g_string_truncate(text, 0));
}

static void plan_replay(Analysis *analysis) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Script) script = script_new(analysis, INT64_MAX, &error);
    g_assert_true(!script != !error);
}

static void print_section(Analysis *analysis, const Section *section) {
    FILE *nowhere = fopen("/dev/null", "we");
    g_autoptr(Report) report = report_new(section->name);
    section->fill(analysis, report);
    layout_print_report(nowhere, report);
    fclose(nowhere);
}

static void read_table(Analysis *analysis, const Source *source) {
    Rows *rows = source->open(analysis, &analysis->selection);
    while (rows->next(rows)) {
        for (size_t column = 0; column < source->column_count; column++)
            rows->value(rows, (int)column);
    }
    rows->free(rows);
}

#define X(name, purpose) \
    static void print_##name(Analysis *analysis) { \
        print_section(analysis, section_named(#name)); \
    }
SECTIONS(X)
#undef X

#define X(name) \
    static void read_##name(Analysis *analysis) { \
        read_table(analysis, &name##_source); \
    }
SOURCES(X)
#undef X

#define SECTION_READER(name, purpose) print_##name,
#define TABLE_READER(name) read_##name,
static void (*const readers[])(Analysis *analysis) = {walk, draw, describe_lines, plan_replay,
                                                      SECTIONS(SECTION_READER) SOURCES(TABLE_READER)};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    g_auto(Bytes) sealed = {0};
    bytes_put(&sealed, data, size);
    *sealed.data = *FILE_MAGIC;
    seal_blocks(&sealed);
    g_auto(FuzzFile) file = fuzz_file(sealed.data, sealed.size);
    g_autoptr(Trace) trace = trace_open(file.path.text, NULL);
    if (!trace)
        return 0;
    g_autoptr(Analysis) analysis = analysis_new(trace, trace_whole(trace));
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        if (*data == *FILE_MAGIC || *data % G_N_ELEMENTS(readers) == i)
            readers[i](analysis);
    }
    return 0;
}
