#include "run/stopping.h"

#include "collect/pids.h"
#include "model/error.h"
#include "model/idmap.h"
#include "model/units.h"
#include "run/memory_share.h"
#include "run/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    SETTLING_NAP_US = 200,
    LONGEST_SETTLING_US = 2000000
};

struct Stopper {
    Pool *pool;
    const LaunchedRanks *ranks;
    Watchdog watchdog;
    IdMap listed; /* the pids in the watchdog's list */
    uint32_t refused;
};

typedef struct Descendant {
    pid_t pid;
    bool can_run;    /* some thread may still run the program's code */
    bool is_stopped; /* some thread is, and so the whole process soon will be */
} Descendant;

Stopper *stopper_new(Pool *pool, const LaunchedRanks *ranks) {
    Stopper *stopper = g_new(Stopper, 1);
    *stopper = (Stopper){pool, ranks};
    return stopper;
}

void stopper_free(Stopper *stopper) {
    if (stopper->watchdog.stopped)
        watchdog_end(&stopper->watchdog);
    idmap_clear(&stopper->listed);
    g_free(stopper);
}

static void add_children(const GArray *children, GArray *found) {
    for (guint i = 0; i < children->len; i++)
        g_array_append_val(found, ((Descendant){.pid = g_array_index(children, pid_t, i)}));
}

/* A thread in an uninterruptible wait, such as the parent of a vfork, stops before it leaves the kernel. */
static Descendant examine(pid_t pid, GArray *found) {
    Descendant process = {.pid = pid};
    g_autoptr(GArray) tids = pids_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        char state = pids_thread_state(pid, tid);
        process.can_run |= state == 'R' || state == 'S';
        process.is_stopped |= state == 'T';
        g_autoptr(GArray) children = pids_children(pid, tid);
        add_children(children, found);
    }
    return process;
}

/* Each comes after its parent. */
static GArray *find_descendants(const LaunchedRanks *ranks) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Descendant));
    g_autoptr(GList) roots =
        ranks ? g_hash_table_get_values(ranks->parents) : g_list_append(NULL, GINT_TO_POINTER(getpid()));
    for (const GList *root = roots; root; root = root->next) {
        g_autoptr(GArray) children = pids_children_of_weft(GPOINTER_TO_INT(root->data));
        add_children(children, found);
    }
    for (guint i = 0; i < found->len; i++) {
        Descendant process = examine(g_array_index(found, Descendant, i).pid, found);
        g_array_index(found, Descendant, i) = process;
    }
    return found;
}

static bool is_weft(pid_t pid) {
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    g_autofree char *own = g_file_read_link("/proc/self/exe", NULL);
    return g_strcmp0(program, own) == 0;
}

GArray *program_pids(void) {
    g_autoptr(GArray) found = find_descendants(NULL);
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (guint i = 0; i < found->len; i++) {
        if (!is_weft(g_array_index(found, Descendant, i).pid))
            g_array_append_val(pids, g_array_index(found, Descendant, i).pid);
    }
    return pids;
}

/* Returns whether the process has to be looked at again. */
static bool stop_process(Stopper *stopper, const Descendant *process) {
    StoppedList *list = stopper->watchdog.stopped;
    uint64_t *is_listed = idmap_at(&stopper->listed, (uint64_t)process->pid);
    if (*is_listed ? !process->can_run : process->is_stopped || list->count == MOST_STOPPED)
        return false;
    if (kill(process->pid, 0) != 0) {
        stopper->refused += errno == EPERM;
        return false;
    }
    if (!*is_listed) {
        list->pids[list->count] = process->pid;
        __atomic_store_n(&list->count, list->count + 1, __ATOMIC_RELEASE);
        pool_note_paused(stopper->pool, process->pid);
        *is_listed = true;
    }
    kill(process->pid, SIGSTOP);
    return true;
}

static bool stop_all(Stopper *stopper) {
    g_autoptr(GArray) found = find_descendants(stopper->ranks);
    bool any = false;
    stopper->refused = 0;
    for (guint i = 0; i < found->len; i++)
        any |= stop_process(stopper, &g_array_index(found, Descendant, i));
    return any;
}

/* It has to outlive Weft, also when memory runs out. */
static gboolean start_watchdog(Stopper *stopper, GError **error) {
    memory_share_restore();
    gboolean started = watchdog_start(&stopper->watchdog, stopper->pool, error);
    memory_share_yield();
    return started;
}

gboolean stopper_stop(Stopper *stopper, GError **error) {
    /* They would wait for these, and their clocks could no longer be aligned with one that stood still. */
    if (stopper->ranks && stopper->ranks->absent > 0)
        return fail(error, "the job has %s rank%s on other hosts, or yet to start, that would run on",
                    count_text(stopper->ranks->absent).text, plural(stopper->ranks->absent));
    /* Where /proc belongs to another pid namespace, its numbers name other processes. */
    g_autofree char *own = g_strdup_printf("/proc/self/task/%d/children", getpid());
    if (access(own, R_OK) != 0)
        return fail(error, "/proc does not list the children of this process");
    if (!stopper->watchdog.stopped && !start_watchdog(stopper, error))
        return FALSE;
    pool_set_paused(stopper->pool, true);
    stop_all(stopper);
    return TRUE;
}

void stopper_settle(Stopper *stopper) {
    int64_t deadline_us = g_get_monotonic_time() + LONGEST_SETTLING_US;
    while (stop_all(stopper) && g_get_monotonic_time() < deadline_us)
        g_usleep(SETTLING_NAP_US);
}

void stopper_continue(Stopper *stopper) {
    stopped_list_continue(stopper->watchdog.stopped);
    idmap_clear(&stopper->listed);
}

uint32_t stopper_stopped(const Stopper *stopper) {
    return stopper->watchdog.stopped ? stopper->watchdog.stopped->count : 0;
}

uint32_t stopper_refused(const Stopper *stopper) {
    return stopper->refused;
}
