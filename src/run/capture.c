#include "run/capture.h"

#include "model/error.h"
#include "model/units.h"
#include "run/capture_source.h"
#include "run/trace_file.h"
#include "store/writer.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

enum {
    MEMORY_POLL_MS = 1,
    DELIVERY_MS = 100,
    PATIENCE_US = 3 * G_USEC_PER_SEC /* after which a silent board is remarked on */
};

typedef struct Capture {
    const CaptureOptions *options;
    GPtrArray *images;
    GPtrArray *sources;
    Board *board;
    StoreWriter *writer;
    char **path;
} Capture;

static volatile sig_atomic_t stop_requested;

static void request_stop(int number) {
    (void)number;
    stop_requested = 1;
}

static void take_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], &(struct sigaction){.sa_handler = request_stop, .sa_flags = SA_RESETHAND},
                  &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN)
            signal(SIGHUP, SIG_IGN);
    }
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static void capture_clear(Capture *capture) {
    g_ptr_array_unref(capture->sources);
    board_free(capture->board);
    g_ptr_array_unref(capture->images);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capture, capture_clear)

static gboolean check_output(const char *output, const char *input, GError **error) {
    struct stat a;
    struct stat b;
    if (output && input && stat(output, &a) == 0 && stat(input, &b) == 0 && a.st_dev == b.st_dev &&
        a.st_ino == b.st_ino)
        return fail_usage(error, "-o %s would replace what is to be read", output);
    return TRUE;
}

static gboolean open_inputs(Capture *capture, GError **error) {
    const CaptureOptions *options = capture->options;
    size_t buffer_bytes = 0;
    /* libdw would fetch debug information over the network, and send the firmware's build id there. */
    g_unsetenv("DEBUGINFOD_URLS");
    for (char **path = options->elf_paths; path && *path; path++) {
        BoardImage *image =
            check_output(options->output, *path, error) ? board_image_open(*path, error) : NULL;
        if (!image)
            return FALSE;
        bool is_repeated =
            capture->images->len > 0 && board_knows_image(capture->board, board_image_id(image));
        buffer_bytes = MAX(buffer_bytes, board_image_buffer_bytes(image));
        if (is_repeated)
            board_image_free(image);
        else
            g_ptr_array_add(capture->images, image);
    }
    for (char **text = options->sources; *text; text++) {
        if (g_strv_contains((const char *const *)text + 1, *text))
            return fail_usage(error, "--from %s is given twice; once brings every image behind it", *text);
        g_autofree char *path = capture_source_path(*text);
        CaptureSource *source = check_output(options->output, path, error)
                                    ? capture_source_open(*text, capture->board, buffer_bytes, error)
                                    : NULL;
        if (!source)
            return FALSE;
        g_ptr_array_add(capture->sources, source);
    }
    return TRUE;
}

static bool is_live(const Capture *capture) {
    for (guint i = 0; i < capture->sources->len; i++) {
        const CaptureSource *source = capture->sources->pdata[i];
        if (source->source.is_live && !source->source.has_ended)
            return true;
    }
    return false;
}

static gboolean start_trace(Capture *capture, GError **error) {
    const CaptureOptions *options = capture->options;
    g_autofree char *name = g_path_get_basename(options->elf_paths ? *options->elf_paths : "board");
    g_autofree char *stem =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, ".elf") ? strlen(".elf") : 0));
    int fd = trace_file_create(options->output, *stem ? stem : name, capture->path, error);
    if (fd < 0) {
        g_clear_pointer(capture->path, g_free);
        return FALSE;
    }
    capture->writer = store_writer_new(fd);
    Sink *sink = store_writer_sink(capture->writer);
    sink_fact(sink, FACT_COMMAND, 0, name);
    trace_file_note_deadlines(sink, options->deadlines);
    if (options->say && is_live(capture))
        options->say("capturing into %s; Ctrl-C ends it", *capture->path);
    return TRUE;
}

/* Returns false when every source has ended. A pipe that has had no writer yet reads as ended, so a link is
 * read only when it is ready. */
static bool wait_for_sources(const Capture *capture, struct pollfd *links) {
    int timeout_ms = -1;
    for (guint i = 0; i < capture->sources->len; i++) {
        const CaptureSource *source = capture->sources->pdata[i];
        links[i] = (struct pollfd){source->link && !source->source.has_ended ? source->fd : -1, POLLIN, 0};
        if (!source->source.has_ended && timeout_ms != MEMORY_POLL_MS)
            timeout_ms = source->link ? DELIVERY_MS : MEMORY_POLL_MS;
    }
    if (timeout_ms >= 0)
        poll(links, capture->sources->len, timeout_ms);
    return timeout_ms >= 0;
}

static gboolean read_sources(const Capture *capture, const struct pollfd *links, GError **error) {
    for (guint i = 0; i < capture->sources->len; i++) {
        CaptureSource *source = capture->sources->pdata[i];
        if ((!links || source->memory || links[i].revents) && !capture_source_read(source, !links, error))
            return FALSE;
    }
    return TRUE;
}

static char *silence_text(const CaptureSource *source) {
    const char *name = source->source.name;
    if (source->memory)
        return g_strdup_printf("%s holds no buffer of Weft's: it must be memory that covers the symbol "
                               "weft_cores, after weft_start; file:PATH reads a link's saved bytes",
                               name);
    if (source->bytes_read == 0)
        return g_strdup_printf(
            "nothing has come from %s: the firmware must call weft_start, and then weft_drain often", name);
    if (source->source.bytes == 0)
        return g_strdup_printf("%s came from %s, but no frame of Weft's: check the rate, and that the link "
                               "leaves every byte as it is%s",
                               bytes_text((int64_t)source->bytes_read).text, name,
                               source->source.is_live ? "" : "; dump:FILE reads a copy of memory");
    return g_strdup_printf(
        "the firmware behind %s has not yet stated its clock, which it does a few times a second", name);
}

static void remark_on_silence(const Capture *capture) {
    for (guint i = 0; i < capture->sources->len; i++) {
        const CaptureSource *source = capture->sources->pdata[i];
        if (board_is_heard(capture->board, &source->source))
            continue;
        g_autofree char *silence = silence_text(source);
        capture->options->say("%s%s", source->source.has_ended ? "" : "still waiting; ", silence);
    }
}

static gboolean collect(Capture *capture, GError **error) {
    const CaptureOptions *options = capture->options;
    g_autofree struct pollfd *links = g_new(struct pollfd, capture->sources->len);
    int64_t start_us = g_get_monotonic_time();
    int64_t delivered_us = start_us;
    bool has_remarked = false;
    for (bool goes_on = true; goes_on && !stop_requested && wait_for_sources(capture, links);) {
        if (!read_sources(capture, links, error) ||
            (!capture->writer && board_is_heard(capture->board, NULL) && !start_trace(capture, error)))
            return FALSE;
        int64_t now_us = g_get_monotonic_time();
        if (capture->writer && now_us - delivered_us >= (int64_t)DELIVERY_MS * 1000) {
            board_deliver(capture->board, store_writer_sink(capture->writer));
            delivered_us = now_us;
        }
        if (!has_remarked && options->say && now_us - start_us > PATIENCE_US) {
            remark_on_silence(capture);
            has_remarked = true;
        }
        goes_on = !(is_live(capture) && board_has_stopped(capture->board)) &&
                  (options->duration_ns == 0 || now_us - start_us < options->duration_ns / 1000);
    }
    return read_sources(capture, NULL, error);
}

static void note_silent_inputs(const Capture *capture) {
    for (guint i = 0; i < capture->images->len; i++) {
        if (!board_has_met(capture->board, capture->images->pdata[i]))
            board_blind_spot(capture->board, board_image_path(capture->images->pdata[i]),
                             "nothing came from this firmware");
    }
    for (guint i = 0; i < capture->sources->len; i++) {
        const CaptureSource *source = capture->sources->pdata[i];
        g_autofree char *silence = board_has_met(capture->board, source) ? NULL : silence_text(source);
        if (silence)
            board_blind_spot(capture->board, source->source.name, silence);
    }
}

gboolean capture_run(const CaptureOptions *options, char **path, GError **error) {
    g_auto(Capture)
        capture = {options, g_ptr_array_new_with_free_func((GDestroyNotify)board_image_free),
                   g_ptr_array_new_with_free_func((GDestroyNotify)capture_source_free), .path = path};
    capture.board = board_new(capture.images, capture.sources);
    if (!open_inputs(&capture, error))
        return FALSE;
    take_signals();
    gboolean collected = collect(&capture, error);
    if (collected && !board_is_heard(capture.board, NULL)) {
        g_autofree char *silence = silence_text(capture.sources->pdata[0]);
        return fail(error, "%s", silence);
    }
    if (!capture.writer && (!collected || !start_trace(&capture, error)))
        return FALSE;
    note_silent_inputs(&capture);
    board_finish(capture.board, store_writer_sink(capture.writer));
    return store_writer_finish(capture.writer, collected ? error : NULL) && collected;
}
