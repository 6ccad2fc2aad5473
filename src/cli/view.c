/* weft view */
#include "analysis/budget.h"
#include "cli/command.h"
#include "cli/deadlines.h"
#include "cli/filing.h"
#include "import/import.h"
#include "model/error.h"
#include "serve/experiments.h"

#include <glib/gstdio.h>
#include <malloc.h>
#include <signal.h>

enum {
    ANALYSIS_BYTES = 160 << 20, /* of the server's 256 MB; the rest is for the timeline and SQL */
    LARGE_ALLOCATION_BYTES = 1 << 20,
    SSH_PORT = 22
};

static char *port_text;
static char *address;
static gboolean stays_closed;

static const GOptionEntry options[] = {
    {"port", 0, 0, G_OPTION_ARG_FILENAME, &port_text, "Listen on this port, and not on any free one", "N"},
    {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
     "Serve other machines too, at this address of this one; 0.0.0.0 is all of them", "ADDRESS"},
    {"no-open", 0, 0, G_OPTION_ARG_NONE, &stays_closed, "Only print the URL, and open no browser", NULL},
    DEADLINE_OPTION,
    DATABASE_OPTION,
    G_OPTION_ENTRY_NULL,
};

static void restore_signals(G_GNUC_UNUSED void *unused) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    /* Ctrl-C must not reach the browser. */
    setsid();
}

/* Every user can read a command line, so the browser gets a private file that leads on to the URL. Returns
 * the file's name, or null. */
static char *write_signpost(const char *url, GError **error) {
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("weft-view-XXXXXX.html", &path, error);
    if (fd < 0)
        return NULL;
    g_autofree char *page = g_markup_printf_escaped(
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url=%s\"><a href=\"%s\">Open Weft</a>\n",
        url, url);
    dprintf(fd, "%s", page);
    close(fd);
    return g_steal_pointer(&path);
}

/* Returns a file to remove at the end, or null. */
static char *open_browser(const char *url) {
    const char *browser = g_getenv("BROWSER");
    if (!browser && !g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY"))
        return NULL;
    g_autoptr(GError) error = NULL;
    char *signpost = write_signpost(url, &error);
    g_autofree char *program = browser ? g_find_program_in_path(browser) : NULL;
    char *argv[] = {program ?: "xdg-open", signpost, NULL};
    if (!signpost ||
        !g_spawn_async(NULL, argv, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                       restore_signals, NULL, NULL, &error))
        say("cannot open a browser (%s); open the URL yourself", error->message);
    return signpost;
}

/* The last word of SSH_CONNECTION is the port at which the user came in. */
static void suggest_forward(const char *connection, const char *host, int port) {
    const char *last = strrchr(connection, ' ');
    guint64 ssh_port = last ? g_ascii_strtoull(last, NULL, 10) : 0;
    g_autofree char *option =
        ssh_port && ssh_port != SSH_PORT ? g_strdup_printf("-p %u ", (guint)ssh_port) : NULL;
    say("to open it on your own machine, first run there: ssh %s-N -L %d:%s:%d %s@%s", option ?: "", port,
        host, port, g_get_user_name(), g_get_host_name());
}

static void explain(const Server *server, const char *path, bool is_live) {
    const char *connection = g_getenv("SSH_CONNECTION");
    if (!server_loopback(server))
        say("whoever has this URL can read %s, and the traffic is not encrypted", path);
    else if (connection)
        suggest_forward(connection, server_loopback(server), server_port(server));
    if (address && is_live)
        say("it cannot pause the program; keep this one, which can, to yourself: %s",
            server_owner_url(server));
    say("%s %s; Ctrl-C ends it", is_live ? "following" : "serving", path);
}

static void serve_until_told(const Server *server, const char *path, bool is_live, const sigset_t *endings) {
    puts(server_url(server));
    fflush(stdout);
    explain(server, path, is_live);
    g_autofree char *signpost = stays_closed || g_getenv("SSH_CONNECTION")
                                    ? NULL
                                    : open_browser(is_live ? server_owner_url(server) : server_url(server));
    int ending;
    sigwait(endings, &ending);
    if (signpost)
        g_unlink(signpost);
}

/* Threads inherit the mask, so only sigwait sees these. */
static sigset_t block_endings(void) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    return endings;
}

static int view_runs(int port, GError **error) {
    Archive *archive = filing_open(false, error);
    if (!archive)
        return 0;
    archive_close(archive);
    const char *database = archive_address(filing.database);
    sigset_t endings = block_endings();
    const Server *server = server_start(experiments_app(database), address, port, error);
    if (!server)
        return 0;
    serve_until_told(server, database, false, &endings);
    exit(0);
}

static int run(G_GNUC_UNUSED Analysis *analysis, char **args, GError **error) {
    guint64 port = 0;
    args = filing_take_first(args);
    if (filing.names_database ? args[0] != NULL : !args[0] || args[1])
        return fail_usage(error, "name one trace, or a database of runs: weft view TRACE, weft view --db");
    if (port_text && !g_ascii_string_to_unsigned(port_text, 10, 0, G_MAXUINT16, &port, NULL))
        return fail_usage(error, "--port takes a number up to 65535, and not '%s'", port_text);
    if (filing.names_database)
        return view_runs((int)port, error);
    g_autoptr(Trace) trace = import_open(args[0], error);
    if (!trace)
        return 0;
    budget_set_default(ANALYSIS_BYTES);
    /* Otherwise glibc raises this threshold, and each thread's arena keeps what its last analysis freed. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION_BYTES);
    bool is_live = trace->ending == TRACE_GROWING;
    sigset_t endings = block_endings();
    g_autoptr(Api) api = api_new(trace, deadlines_apply, error);
    const Server *server = api ? server_start(trace_app(api), address, (int)port, error) : NULL;
    if (!server)
        return 0;
    serve_until_told(server, args[0], is_live, &endings);
    /* An analysis cannot be stopped, and nothing is left to save, so the other threads are not waited for. */
    exit(0);
}

const Command view_command = {
    .name = "view",
    .arguments = "TRACE | --db DATABASE",
    .purpose = "Explore a trace or experiments in the browser",
    .details =
        "It prints the URL, which holds a secret token, and serves until Ctrl-C. A trace that is still\n"
        "being recorded is followed, and the page can pause and step its program.\n\n"
        "Examples:\n"
        "  weft view app.weft\n"
        "  weft view app.weft --port 8080 --no-open\n"
        "  weft view app.weft --listen 0.0.0.0\n"
        "  weft view --db weft-runs.db\n",
    .options = options,
    .run = run,
};
