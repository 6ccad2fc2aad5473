#include "serve/page.h"

#include "model/error.h"
#include "model/search.h"
#include "serve/answers.h"
#include "serve/assets.h"

#include <sys/stat.h>

enum {
    MOST_PAGE_BYTES = 5000000,
    /* Each of these is halved until the page fits. */
    FULL_WIDTH = 4096,
    FULL_TABLE_ROWS = 2048,
    FULL_THREADS_LISTED = 16384,
    MOST_HALVINGS = 8
};

#define STYLE_TAG "<link rel=\"stylesheet\" href=\"viewer.css\">"
#define SCRIPT_TAG "<script src=\"viewer.js\"></script>"

static int compare_events(const void *a, const void *b) {
    uint64_t first = (*(TraceThread *const *)a)->tracks[LANE_PROGRAM].events;
    uint64_t second = (*(TraceThread *const *)b)->tracks[LANE_PROGRAM].events;
    return COMPARE(second, first);
}

static int compare_ids(const void *a, const void *b) {
    uint32_t first = (*(TraceThread *const *)a)->id, second = (*(TraceThread *const *)b)->id;
    return COMPARE(first, second);
}

static GPtrArray *busiest(GPtrArray *threads, guint most) {
    GPtrArray *chosen = g_ptr_array_new();
    g_ptr_array_extend(chosen, threads, NULL, NULL);
    g_ptr_array_sort(chosen, compare_events);
    g_ptr_array_set_size(chosen, (int)MIN(chosen->len, most));
    g_ptr_array_sort(chosen, compare_ids);
    return chosen;
}

static void embed(Reply *reply, const char *key, Answer *answer, Desk *desk, Question question,
                  guint most_threads) {
    g_autoptr(GPtrArray) threads = busiest(question.selection.threads, most_threads);
    question.selection.threads = threads;
    reply_object(reply, key);
    answer(desk, &question, reply, NULL);
    reply_end_object(reply);
}

static GBytes *answers_of(Desk *desk, const Selection *selection, const GPtrArray *reports,
                          Redaction *redaction, int halvings) {
    Question question = {.from = MIN(selection->from_ns, desk->trace->end_ns),
                         .to = MIN(selection->to_ns, desk->trace->end_ns),
                         .width = FULL_WIDTH >> halvings,
                         .budget = EVENT_BUDGET,
                         .selection = *selection};
    guint drawn = MOST_ROWS_DRAWN >> halvings / 2;
    Reply *reply = reply_new();
    reply->redaction = redaction;
    embed(reply, "trace", answer_trace, desk, question, FULL_THREADS_LISTED >> halvings);
    embed(reply, "timeline", answer_timeline, desk, question, drawn);
    embed(reply, "skips", answer_skips, desk, question, 0);
    embed(reply, "cores", answer_cores, desk, question, G_MAXINT);
    embed(reply, "overlays", answer_overlays, desk, question, drawn);
    embed(reply, "crossings", answer_crossings, desk, question, G_MAXINT);
    reply_object(reply, "sections");
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = reports->pdata[i];
        reply_object(reply, report->name);
        reply_report(reply, report, FULL_TABLE_ROWS >> halvings);
        reply_end_object(reply);
    }
    reply_end_object(reply);
    return reply_finish(reply);
}

static char *hash_of(const char *text) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

/* The page is cut at its own tags, so nothing that is put in is ever searched for one. */
GString *page_assemble(const char *script_text, const char *style_text, GBytes *answers) {
    const char *style = strstr(viewer_html, STYLE_TAG);
    const char *script = strstr(viewer_html, SCRIPT_TAG);
    g_assert(style && script && style < script);
    g_autofree char *style_hash = hash_of(style_text);
    g_autofree char *script_hash = hash_of(script_text);
    GString *page = g_string_new_len(viewer_html, style - viewer_html);
    g_string_append_printf(page,
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"" BASE_POLICY
                           "; script-src 'sha256-%s'; style-src 'sha256-%s'\"><style>%s</style>",
                           script_hash, style_hash, style_text);
    style += strlen(STYLE_TAG);
    g_string_append_len(page, style, script - style);
    g_string_append(page, "<script type=\"application/json\" id=\"weft-answers\">");
    g_string_append_len(page, g_bytes_get_data(answers, NULL), (gssize)g_bytes_get_size(answers));
    g_string_append_printf(page, "</script><script>%s</script>%s", script_text, script + strlen(SCRIPT_TAG));
    return page;
}

static gboolean may_replace(const Trace *trace, const char *path, GError **error) {
    struct stat input, output;
    if (stat(path, &output) != 0)
        return TRUE;
    if (stat(trace->path, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return fail_usage(error, "%s is the trace itself; give --html another name", path);
    return S_ISREG(output.st_mode) ||
           fail_usage(error, "%s is not a plain file; give --html another name", path);
}

gboolean page_write(Analysis *analysis, const char *path, gboolean keeps_private, GError **error) {
    if (!may_replace(analysis->trace, path, error))
        return FALSE;
    g_autoptr(Redaction) redaction = keeps_private ? NULL : redaction_new();
    if (redaction)
        redact_trace(redaction, analysis->trace);
    if (redaction && analysis->recorded)
        redact_trace(redaction, analysis->recorded->trace);
    g_autoptr(GPtrArray) reports = all_reports(analysis);
    /* The overlays use the graph that the sections have built. */
    g_autoptr(Pyramid) pyramid = pyramid_new(analysis->trace);
    g_autoptr(StateSums) state_sums = state_sums_new(analysis->trace);
    Desk desk = {analysis->trace, .drawn = analysis, .pyramid = pyramid, .state_sums = state_sums};
    for (int halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        g_autoptr(GBytes) answers = answers_of(&desk, &analysis->selection, reports, redaction, halvings);
        g_autoptr(GString) page = page_assemble(viewer_script, viewer_style, answers);
        if (page->len <= MOST_PAGE_BYTES)
            return g_file_set_contents_full(path, page->str, (gssize)page->len,
                                            G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
    }
    return fail(error, "the report does not fit in 5 MB; choose a part with --from, --to or --threads");
}
