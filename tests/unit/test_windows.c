/* A window's rows are those that the whole trace gives for it, although most of the trace is not read. */
#include "analysis/sources.h"
#include "store/cursor.h"

#include "support/crowd.h"
#include "support/unit.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>

enum {
    TURNS = 15000,
    WINDOWS = 30,
    MOMENTS = 400
};

typedef struct Row {
    char *text;
    int64_t first_ns;
    int64_t last_ns;
    int64_t threads[2];
    int64_t lock; /* that it waited for, or 0 */
} Row;

typedef struct Sample {
    char *path;
    Trace *trace;
    GRand *random;
    GPtrArray *threads; /* of the latest window */
} Sample;

static uint32_t seed_count(void) {
    const char *text = g_getenv("WEFT_SEEDS");
    return text ? (uint32_t)strtoul(text, NULL, 10) : 12;
}

static Sample sample_new(uint32_t seed, bool has_traffic) {
    char *path = crowd_write(seed, TURNS, has_traffic);
    return (Sample){path, trace_open(path, NULL), g_rand_new_with_seed(seed), g_ptr_array_new()};
}

static void sample_clear(Sample *sample) {
    trace_close(sample->trace);
    g_unlink(sample->path);
    g_free(sample->path);
    g_rand_free(sample->random);
    g_ptr_array_unref(sample->threads);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sample, sample_clear)

/* From a moment to a twentieth of the run, often with its edges on events, and on some threads or all. */
static Selection any_window(Sample *sample) {
    const Trace *trace = sample->trace;
    int64_t step_ns = g_rand_boolean(sample->random) ? 10000 : 1;
    int64_t from_ns = (int64_t)(g_rand_double(sample->random) * 1.01 * (double)trace->end_ns);
    int64_t to_ns = from_ns + (trace->end_ns / 20 >> g_rand_int_range(sample->random, 0, 14));
    bool has_all = g_rand_boolean(sample->random);
    g_ptr_array_set_size(sample->threads, 0);
    for (guint i = 0; i < trace->threads->len; i++) {
        if (has_all || g_rand_int_range(sample->random, 0, 3) == 0)
            g_ptr_array_add(sample->threads, trace->threads->pdata[i]);
    }
    return (Selection){from_ns - from_ns % step_ns, to_ns - to_ns % step_ns, sample->threads};
}

static Value value_of(const Source *source, Rows *rows, const char *name) {
    int column = 0;
    while (strcmp(source->columns[column].name, name) != 0)
        column++;
    return rows->value(rows, column);
}

static int64_t number_of(const Source *source, Rows *rows, const char *name, int64_t otherwise) {
    Value value = value_of(source, rows, name);
    return value.type == VALUE_INTEGER ? value.integer : otherwise;
}

static Row place_of(const Source *source, Rows *rows) {
    if (source == &messages_source) {
        int64_t sent_ns = number_of(source, rows, "send_time", number_of(source, rows, "recv_time", 0));
        int64_t received_ns = number_of(source, rows, "recv_time", sent_ns);
        return (Row){NULL,
                     MIN(sent_ns, received_ns),
                     MAX(sent_ns, received_ns),
                     {number_of(source, rows, "sender", 0), number_of(source, rows, "receiver", 0)}};
    }
    int64_t start_ns = number_of(source, rows, "start", 0);
    const char *kind = value_of(source, rows, "kind").text;
    bool is_lock = strcmp(kind, "mutex") == 0 || strcmp(kind, "rwlock") == 0;
    return (Row){NULL,
                 start_ns,
                 start_ns + number_of(source, rows, "dur", 0),
                 {number_of(source, rows, "thread", 0)},
                 is_lock ? number_of(source, rows, "object_id", 0) : 0};
}

static char *text_of(const Source *source, Rows *rows) {
    GString *text = g_string_new(NULL);
    for (int column = 0; column < (int)source->column_count; column++) {
        Value value = rows->value(rows, column);
        if (value.type == VALUE_INTEGER)
            g_string_append_printf(text, "%" G_GINT64_FORMAT, value.integer);
        g_string_append_c(g_string_append(text, value.type == VALUE_TEXT ? value.text : ""), ',');
    }
    return g_string_free(text, FALSE);
}

static int compare_rows(const void *a, const void *b) {
    return strcmp(((const Row *)a)->text, ((const Row *)b)->text);
}

static void clear_row(void *row) {
    g_free(((Row *)row)->text);
}

static GArray *read_rows(Trace *trace, const Source *source, Selection selection) {
    g_autoptr(Analysis) analysis = analysis_new(trace, selection);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Row));
    g_array_set_clear_func(all, clear_row);
    Rows *rows = source->open(analysis, &selection);
    while (rows->next(rows)) {
        Row row = place_of(source, rows);
        row.text = text_of(source, rows);
        g_array_append_val(all, row);
    }
    rows->free(rows);
    g_array_sort(all, compare_rows);
    return all;
}

static bool is_in(const Row *row, const Selection *window) {
    return row->first_ns <= window->to_ns && row->last_ns >= window->from_ns &&
           (selection_has_thread(window, row->threads[0]) || selection_has_thread(window, row->threads[1]));
}

/* Returns how many there are. */
static guint check_rows(Trace *trace, const Source *source, const GArray *whole, Selection window) {
    g_autoptr(GArray) part = read_rows(trace, source, window);
    guint count = 0;
    for (const Row *row = (const Row *)whole->data; row < (const Row *)whole->data + whole->len; row++) {
        if (is_in(row, &window))
            assert_string_equal(count < part->len ? g_array_index(part, Row, count++).text : "", row->text);
    }
    assert_int_equal(count, part->len);
    return count;
}

static void check_locks(Trace *trace, const GArray *waits, Selection window) {
    g_auto(IdMap) counts = {0};
    g_auto(IdMap) times = {0};
    int64_t unmatched = 0;
    for (const Row *row = (const Row *)waits->data; row < (const Row *)waits->data + waits->len; row++) {
        if (!row->lock || !is_in(row, &window))
            continue;
        unmatched++;
        ++*idmap_at(&counts, (uint64_t)row->lock);
        *idmap_at(&times, (uint64_t)row->lock) +=
            (uint64_t)selection_overlap_ns(&window, row->first_ns, row->last_ns);
    }
    g_autoptr(Analysis) analysis = analysis_new(trace, window);
    Rows *rows = locks_source.open(analysis, &window);
    while (rows->next(rows)) {
        uint64_t id = (uint64_t)number_of(&locks_source, rows, "id", 0);
        assert_int_equal(number_of(&locks_source, rows, "contended", 0), idmap_get(&counts, id));
        assert_int_equal(number_of(&locks_source, rows, "wait_time", 0), idmap_get(&times, id));
        unmatched -= (int64_t)idmap_get(&counts, id);
    }
    rows->free(rows);
    assert_int_equal(unmatched, 0);
}

TEST(a_window_has_the_waits_and_locks_of_the_whole_and_mostly_reads_little) {
    guint rows = 0;
    guint narrow = 0;
    for (uint32_t seed = 0; seed < seed_count(); seed++) {
        g_auto(Sample) sample = sample_new(seed, false);
        g_autoptr(GArray) whole = read_rows(sample.trace, &waits_source, trace_whole(sample.trace));
        for (int i = 0; i < WINDOWS; i++) {
            Selection window = any_window(&sample);
            uint64_t loaded = block_cursor_events_loaded();
            rows += check_rows(sample.trace, &waits_source, whole, window);
            narrow += block_cursor_events_loaded() - loaded < sample.trace->events / 4;
            check_locks(sample.trace, whole, window);
        }
    }
    assert_true(rows > seed_count() * WINDOWS);
    assert_true(narrow > seed_count() * WINDOWS / 2);
}

/* With nothing else in doubt, each rule for a lead-in has to hold by itself. */
TEST(one_threads_wait_is_found_from_the_moment_of_its_end) {
    for (uint32_t seed = 0; seed < seed_count(); seed++) {
        g_auto(Sample) sample = sample_new(seed, false);
        g_autoptr(GArray) whole = read_rows(sample.trace, &waits_source, trace_whole(sample.trace));
        g_ptr_array_set_size(sample.threads, 1);
        for (int i = 0; i < MOMENTS; i++) {
            const Row *row = &g_array_index(whole, Row, g_rand_int_range(sample.random, 0, (int)whole->len));
            sample.threads->pdata[0] = (void *)trace_thread(sample.trace, row->threads[0]);
            check_rows(sample.trace, &waits_source, whole,
                       (Selection){row->last_ns, row->last_ns, sample.threads});
        }
    }
}

TEST(a_window_has_the_messages_of_the_whole_and_the_waits_for_them) {
    guint rows = 0;
    for (uint32_t seed = 0; seed < seed_count(); seed++) {
        g_auto(Sample) sample = sample_new(seed, true);
        g_autoptr(GArray) waits = read_rows(sample.trace, &waits_source, trace_whole(sample.trace));
        g_autoptr(GArray) messages = read_rows(sample.trace, &messages_source, trace_whole(sample.trace));
        for (int i = 0; i < WINDOWS / 3; i++) {
            Selection window = any_window(&sample);
            check_rows(sample.trace, &waits_source, waits, window);
            rows += check_rows(sample.trace, &messages_source, messages, window);
        }
    }
    assert_true(rows > seed_count() * WINDOWS / 3);
}

static void reopen(Sample *sample) {
    trace_close(sample->trace);
    sample->trace = trace_open(sample->path, NULL);
}

static void spoil_a_block(Sample *sample) {
    g_auto(BlockCursor) cursor = block_cursor(sample->trace, sample->trace->threads->pdata[0], LANE_PROGRAM);
    block_cursor_seek(&cursor, any_window(sample).from_ns);
    Extent extent = block_cursor_peek(&cursor)->extent;
    int fd = open(sample->path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "spoilt", 6, (off_t)(extent.offset + extent.size / 2)), 6);
    close(fd);
}

TEST(a_window_agrees_with_the_whole_before_any_damage_has_been_found) {
    for (uint32_t seed = 0; seed < seed_count() / 3; seed++) {
        g_auto(Sample) sample = sample_new(seed, false);
        for (int i = 0; i < 5; i++)
            spoil_a_block(&sample);
        reopen(&sample);
        g_autoptr(GArray) whole = read_rows(sample.trace, &waits_source, trace_whole(sample.trace));
        for (int i = 0; i < WINDOWS; i++) {
            reopen(&sample);
            check_rows(sample.trace, &waits_source, whole, any_window(&sample));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_has_the_waits_and_locks_of_the_whole_and_mostly_reads_little),
        cmocka_unit_test(one_threads_wait_is_found_from_the_moment_of_its_end),
        cmocka_unit_test(a_window_has_the_messages_of_the_whole_and_the_waits_for_them),
        cmocka_unit_test(a_window_agrees_with_the_whole_before_any_damage_has_been_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
