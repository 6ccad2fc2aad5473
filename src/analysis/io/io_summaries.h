/* Pablo's summaries of the calls on regular files: by operation and size, by lifetime, by window of time and
 * by region. They take the calls that file_stats.h takes. */
#ifndef WEFT_ANALYSIS_IO_IO_SUMMARIES_H
#define WEFT_ANALYSIS_IO_IO_SUMMARIES_H

#include "analysis/analysis.h"
#include "model/report.h"

enum {
    IO_WINDOWS = 10,
    IO_REGIONS = 8,     /* of one file */
    IO_SIZE_CLASSES = 8 /* below 64 bytes, below 8 times that, and so on */
};

typedef struct IoTotals {
    int64_t calls;
    int64_t bytes;
    int64_t time_ns;
} IoTotals;

typedef struct IoTraffic {
    IoTotals reads;
    IoTotals writes;
} IoTraffic;

/* How each transfer's position followed from the one before. */
typedef struct IoSteps {
    int64_t sequential; /* it began where that ended */
    int64_t strided;    /* it began as far from it as one of the last two steps went */
    int64_t random;
    int64_t stride; /* the commonest, if one is */
    int64_t stride_lead;
} IoSteps;

/* The use of a file through one descriptor, from its open or first call to its close or last call. */
typedef struct IoLifetime {
    const char *path;
    const Process *process;
    int64_t start_ns;
    int64_t end_ns;
    IoTraffic traffic;
    int64_t seeks;
    int64_t time_ns;
    IoSteps steps;
} IoLifetime;

typedef struct IoFile {
    const char *path;
    int64_t time_ns;
    IoSteps read_steps;
    IoSteps write_steps;
    int region_shift;   /* a region has 2 to this power of bytes */
    IoTraffic *regions; /* IO_REGIONS of them, or null if no transfer had a position */
} IoFile;

typedef struct IoSummaries {
    IoTotals operations[OP_COUNT];
    IoTraffic sizes[IO_SIZE_CLASSES];
    IoTraffic windows[IO_WINDOWS];
    int64_t window_ns;
    GArray *lifetimes; /* those that took the most time, by falling time */
    int64_t lifetime_count;
    GPtrArray *files; /* of IoFile, by falling time */
} IoSummaries;

IoSummaries *io_summaries_new(Analysis *analysis);
void io_summaries_free(IoSummaries *summaries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IoSummaries, io_summaries_free)

static inline int64_t io_size_class_start(int size_class) {
    return size_class == 0 ? 0 : INT64_C(8) << 3 * size_class;
}

/* Adds their tables to the section `io`. */
void report_io_summaries(Analysis *analysis, Report *report);

#endif
