/* Which processes and threads exist, also those in other pid namespaces. */
#ifndef WEFT_COLLECT_PIDS_H
#define WEFT_COLLECT_PIDS_H

#include "model/idmap.h"

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is ready to use. It keeps what it reads of /proc, so it should not live long. */
typedef struct Pids {
    IdMap by_inner_pid;
} Pids;

void pids_clear(Pids *pids);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pids, pids_clear)

/* A namespace is known by its inode; 0 stands for one that could not be read. */
uint32_t pids_own_namespace(void);

/* What this process calls a pid of another namespace, or -1 if there is no such process. */
pid_t pids_translate(Pids *pids, uint32_t pid_namespace, pid_t pid);

/* What a thread is called in its own namespace, and which that is; or -1 if there is no such thread. */
pid_t pids_innermost(pid_t tid, uint32_t *pid_namespace);

bool pids_is_alive(pid_t pid);

/* The kernel's letter for a thread's state, or X if there is no such thread. */
char pids_thread_state(pid_t pid, pid_t tid);

/* These give arrays of pid_t, which are empty once the process or thread has gone. */
GArray *pids_threads(pid_t pid);
GArray *pids_children(pid_t pid, pid_t tid);

/* Forks a helper of Weft's own, with every signal blocked. It has no exit signal, which hides it from the
 * wait for the command's descendants. It gets none of libc's preparations for a fork, so it may only make
 * system calls. */
pid_t pids_start_helper(void);

/* In a helper: lets go of the working folder and of every descriptor but `line`, which becomes its standard
 * input. It exits if that fails. */
void pids_detach_helper(const char *name, int line);

/* The children of all the threads of one of Weft's processes, without its helpers. */
GArray *pids_children_of_weft(pid_t pid);

/* "name (pid)" for each child of this process that has not exited, and is no helper. */
GStrv pids_running_children(void);

#endif
