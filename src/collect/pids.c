#include "collect/pids.h"

#include "collect/small_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANY_NAMESPACE UINT32_MAX

enum {
    STAT_EXIT_SIGNAL = 35 /* of the fields of /proc/PID/stat, counted from the state */
};

void pids_clear(Pids *pids) {
    idmap_clear(&pids->by_inner_pid);
}

static uint32_t namespace_of(const char *pid) {
    g_autofree char *path = g_strdup_printf("/proc/%s/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

uint32_t pids_own_namespace(void) {
    return namespace_of("self");
}

/* Calls `visit` with each process's pid and the text of its status file. */
static void each_process(void (*visit)(const char *pid, const char *status, void *context), void *context) {
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *pid; proc && (pid = g_dir_read_name(proc));) {
        g_autofree char *path = g_strdup_printf("/proc/%s/status", pid);
        g_autofree char *status = NULL;
        if (g_ascii_isdigit(*pid) && g_file_get_contents(path, &status, NULL, NULL))
            visit(pid, status, context);
    }
}

/* The last word on the line that starts with `label`. */
static char *status_field(const char *status, const char *label) {
    const char *line = strstr(status, label);
    if (!line)
        return g_strdup("");
    g_autofree char *values = g_strndup(line + strlen(label), strcspn(line + strlen(label), "\n"));
    const char *tab = strrchr(values, '\t');
    return g_strdup(tab ? tab + 1 : values);
}

static pid_t to_pid(const char *text) {
    return (pid_t)g_ascii_strtoll(text, NULL, 10);
}

static uint64_t key_of(uint32_t pid_namespace, pid_t pid) {
    return (uint64_t)pid_namespace << 32 | (uint32_t)pid;
}

static void index_process(const char *pid, const char *status, void *context) {
    g_autofree char *inner = status_field(status, "\nNSpid:");
    *idmap_at(context, key_of(namespace_of(pid), to_pid(inner))) = (uint64_t)to_pid(pid);
    *idmap_at(context, key_of(ANY_NAMESPACE, to_pid(inner))) = (uint64_t)to_pid(pid);
}

pid_t pids_translate(Pids *pids, uint32_t pid_namespace, pid_t pid) {
    IdMap *map = &pids->by_inner_pid;
    if (!map->entries)
        each_process(index_process, map);
    /* Where either side cannot read the namespace, any process with that pid is taken to be the one: to
     * think a live process dead would lose its events. */
    uint64_t found = idmap_get(map, key_of(pid_namespace ? pid_namespace : ANY_NAMESPACE, pid));
    if (!found)
        found = idmap_get(map, key_of(0, pid));
    return found ? (pid_t)found : -1;
}

pid_t pids_innermost(pid_t tid, uint32_t *pid_namespace) {
    g_autofree char *name = g_strdup_printf("%d", tid);
    g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
    g_autofree char *status = NULL;
    *pid_namespace = namespace_of(name);
    if (!g_file_get_contents(path, &status, NULL, NULL))
        return -1;
    g_autofree char *inner = status_field(status, "\nNSpid:");
    return to_pid(inner) ?: -1;
}

bool pids_is_alive(pid_t pid) {
    return pid > 0 && (kill(pid, 0) == 0 || errno != ESRCH);
}

/* The fields of a thread's stat file from its state on, within `file`; or none if it has gone. */
static const char *read_stat(SmallFile *file, pid_t pid, pid_t tid) {
    small_file_read(file, "/proc/%d/task/%d/stat", pid, tid);
    const char *name_end = strrchr(file->text, ')');
    return name_end && name_end[1] ? name_end + 2 : "";
}

char pids_thread_state(pid_t pid, pid_t tid) {
    SmallFile file;
    return *read_stat(&file, pid, tid) ?: 'X';
}

GArray *pids_threads(pid_t pid) {
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));)
        g_array_append_vals(tids, &(pid_t){to_pid(name)}, 1);
    return tids;
}

GArray *pids_children(pid_t pid, pid_t tid) {
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", pid, tid);
    g_autofree char *list = NULL;
    g_file_get_contents(path, &list, NULL, NULL);
    pid_t child;
    for (char *at = list; at && (child = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;)
        g_array_append_val(children, child);
    return children;
}

pid_t pids_start_helper(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, NULL, NULL, 0);
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

void pids_detach_helper(const char *name, int line) {
    prctl(PR_SET_NAME, name);
    if (dup2(line, STDIN_FILENO) < 0 || syscall(SYS_close_range, 1, UINT_MAX, 0) != 0 || chdir("/") != 0)
        _exit(1);
}

/* Of Weft's children only helpers have no exit signal: the kernel gives one to each orphan. */
static bool is_helper(pid_t child) {
    SmallFile file;
    return number_after(read_stat(&file, child, child), "", STAT_EXIT_SIGNAL) == 0;
}

GArray *pids_children_of_weft(pid_t pid) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) tids = pids_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        g_autoptr(GArray) children = pids_children(pid, g_array_index(tids, pid_t, i));
        for (guint j = 0; j < children->len; j++) {
            if (!is_helper(g_array_index(children, pid_t, j)))
                g_array_append_val(found, g_array_index(children, pid_t, j));
        }
    }
    return found;
}

static void add_if_running_child(const char *pid, const char *status, void *names) {
    g_autofree char *parent = status_field(status, "\nPPid:");
    g_autofree char *state = status_field(status, "\nState:");
    g_autofree char *name = status_field(status, "Name:");
    if (to_pid(parent) == getpid() && *state != 'Z' && !is_helper(to_pid(pid)))
        g_ptr_array_add(names, g_strdup_printf("%s (%s)", name, pid));
}

GStrv pids_running_children(void) {
    GPtrArray *children = g_ptr_array_new();
    each_process(add_if_running_child, children);
    g_ptr_array_add(children, NULL);
    return (GStrv)g_ptr_array_free(children, FALSE);
}
