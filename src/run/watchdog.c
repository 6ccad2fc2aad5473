/* When Weft dies, its process group is orphaned, and the kernel hangs up on an orphaned group that has
 * stopped members. A group is not orphaned while a member has a parent in another group of its session. So
 * the watchdog leaves the group, and a child of its own, the anchor, stays there until everything runs again.
 */
#include "run/watchdog.h"

#include "collect/pids.h"
#include "model/error.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void stopped_list_continue(StoppedList *list) {
    pool_set_paused(list->pool, false);
    for (; list->count > 0; list->count--)
        sigqueue(list->pids[list->count - 1], SIGCONT, (union sigval){.sival_int = POOL_RESUME_VALUE});
}

static G_NORETURN void be_anchor(void) {
    close(STDIN_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

static G_NORETURN void guard(StoppedList *stopped, int lifeline) {
    /* The name lacks "weft", so that `pkill -9 weft` spares it. */
    pids_detach_helper("pause-watchdog", lifeline);
    pid_t anchor = pids_start_helper();
    if (anchor == 0)
        be_anchor();
    char byte = 0;
    if (anchor > 0 && setpgid(0, 0) == 0 && write(STDIN_FILENO, &byte, 1) == 1 &&
        read(STDIN_FILENO, &byte, 1) <= 0)
        stopped_list_continue(stopped);
    if (anchor > 0 && kill(anchor, SIGKILL) == 0)
        waitpid(anchor, NULL, __WCLONE);
    _exit(0);
}

gboolean watchdog_start(Watchdog *watchdog, Pool *pool, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, "cannot start the watchdog: %s", g_strerror(errno));
    StoppedList *stopped = mmap(NULL, sizeof *stopped, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stopped != MAP_FAILED)
        stopped->pool = pool;
    pid_t pid = stopped == MAP_FAILED ? -1 : pids_start_helper();
    if (pid == 0)
        guard(stopped, ends[1]);
    const char *why = pid < 0 ? g_strerror(errno) : "it ended at once";
    close(ends[1]);
    *watchdog = (Watchdog){stopped == MAP_FAILED ? NULL : stopped, pid, ends[0]};
    char byte;
    if (read(ends[0], &byte, 1) == 1)
        return TRUE;
    watchdog_end(watchdog);
    return fail(error, "cannot start the watchdog: %s", why);
}

void watchdog_end(Watchdog *watchdog) {
    close(watchdog->lifeline);
    if (watchdog->pid > 0)
        waitpid(watchdog->pid, NULL, __WCLONE);
    if (watchdog->stopped)
        munmap(watchdog->stopped, sizeof *watchdog->stopped);
    *watchdog = (Watchdog){0};
}
