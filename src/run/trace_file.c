#include "run/trace_file.h"

#include "model/error.h"
#include "run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OWNER_ONLY = 0600,
    LONGEST_STEM = 200,
    READER_POLL_MS = 10
};

static int create(const char *path, int flags) {
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, OWNER_ONLY);
}

static int create_unused(const char *command, char **path) {
    g_autofree char *stem = g_path_get_basename(command);
    for (unsigned number = 1;; number++) {
        *path = number == 1 ? g_strdup_printf("%.*s.weft", LONGEST_STEM, stem)
                            : g_strdup_printf("%.*s-%u.weft", LONGEST_STEM, stem, number);
        int fd = create(*path, O_EXCL);
        if (fd >= 0 || errno != EEXIST)
            return fd;
        g_free(*path);
    }
}

/* A blocking open would wait for the reader through every signal. */
static int open_named_pipe(const char *path) {
    int fd;
    while ((fd = create(path, O_NONBLOCK)) < 0 && errno == ENXIO) {
        if (child_stop_requested() || poll(NULL, 0, READER_POLL_MS) != 0) {
            errno = EINTR;
            return -1;
        }
    }
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    return fd;
}

/* A new file takes the old one's place, so that whoever has the old one open cannot read this one. */
static int replace(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return open_named_pipe(path);
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, W_OK) == 0)
        unlink(path);
    int fd = create(path, O_TRUNC);
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(fd, OWNER_ONLY);
    return fd;
}

int trace_file_create(const char *requested, const char *command, char **path, GError **error) {
    *path = g_strdup(requested);
    int fd = requested ? replace(requested) : create_unused(command, path);
    if (fd < 0)
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "cannot write %s: %s; choose another place with -o",
                    *path, errno == EINTR ? "nobody came to read it" : g_strerror(errno));
    else
        flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

static void note_deadline(void *name, void *ns, void *file) {
    g_autofree char *key = g_strconcat(FACT_DEADLINE, name, NULL);
    sink_fact(file, key, *(const int64_t *)ns, NULL);
}

void trace_file_note_deadlines(Sink *file, GHashTable *deadlines) {
    if (deadlines)
        g_hash_table_foreach(deadlines, note_deadline, file);
}
