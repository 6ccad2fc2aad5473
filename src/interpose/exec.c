/* Starting programs: keeps Weft's variables in their environment, and says when one cannot be traced. */
#include "interpose/thunk.h"
#include "interpose/wrap.h"

#include "probe/port/linux/launch.h"
#include "probe/port/linux/link.h"
#include "probe/port/linux/retreat.h"
#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PATH_BYTES = 1024
};

typedef enum Lookup {
    EXACT_PATH,
    SEARCH_PATH
} Lookup;

/* A program that is about to start. */
typedef struct Program {
    Launch launch;
    ProgramCheck check;
    const char *path;
    char found[MAX_PATH_BYTES];
} Program;

static __thread const void *vfork_caller __attribute__((tls_model("initial-exec")));

static Launch own_launch(void) {
    struct dl_find_object self;
    _dl_find_object((void *)own_launch, &self);
    return (Launch){.library = self.dlfo_link_map->l_name,
                    .address = weft_link_address(),
                    .preload = !weft_state.stopped};
}

static void inspect(Program *program, const char *command, Lookup lookup) {
    program->launch = own_launch();
    program->check = (ProgramCheck){0};
    program->path = command;
    if (!program->launch.preload || !command)
        return;
    if (lookup == SEARCH_PATH) {
        if (!weft_find_program(command, program->found, sizeof program->found))
            return;
        program->path = program->found;
    }
    program->check = weft_check_program(program->path, program->launch.library);
    if (program->check.preload && weft_pool_crowds_program()) {
        program->check.preload = false;
        program->check.blind_spot = POOL_CROWDS_PROGRAM;
    }
    program->launch.preload = program->check.preload;
}

/* Lasts until the calling function returns. */
#define ENVIRONMENT(launch, environment) \
    weft_launch_environment(launch, environment, alloca(weft_launch_environment_bytes(launch, environment)))

static uint32_t describe(const Program *program, uint32_t site) {
    if (!program->check.executable)
        return 0;
    if (program->check.blind_spot)
        weft_control(CONTROL_BLIND_SPOT, NULL, TEXTS(program->path, program->check.blind_spot));
    return weft_define_object(OBJECT_PROGRAM, site, (ObjectText){.name = program->path});
}

THUNK(SPAWN, vfork) {
    vfork_caller = caller;
    weft_before_vfork();
    return wrapped_real(&wrapped_vfork);
}

/* A child that gets no thread-local storage of its own must not write to its parent's chunk. */
THUNK(NONE, clone) {
    long flags = args[2] & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK | CLONE_THREAD);
    if (flags == (CLONE_VM | CLONE_VFORK)) {
        vfork_caller = caller;
        weft_before_vfork();
    } else if ((flags & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM) {
        weft_before_sharing_storage();
    }
    return wrapped_real(&wrapped_clone);
}

static void begin_exec(const Program *program, uint32_t site) {
    if (site) {
        CALL_BEGIN(site, describe(program, site));
        weft_control(CONTROL_EXEC, NUMBERS(site), NULL);
    } else if (program->check.executable && weft_borrow_vfork_parent()) {
        /* The parent never learns its child's pid through a wrapper, so the child records it. */
        uint32_t vfork_site = call_site(&wrapped_vfork, vfork_caller, NULL);
        CALL_INSTANT(vfork_site, describe(program, vfork_site), 0, SYS(getpid), ++weft_thread.children);
        weft_before_vfork();
    }
}

static int exec_failed(uint32_t site, int result) {
    if (site)
        weft_control(CONTROL_EXEC, NUMBERS(0), NULL);
    CALL_END(site, errno_result(result));
    return result;
}

static int run_exec(uint32_t site, Lookup lookup, const char *command, char *const argv[],
                    char *const envp[]);

WRAP(EXEC, int, execve, const char *path, char *const argv[], char *const envp[]) {
    return run_exec(SITE(execve), EXACT_PATH, path, argv, envp);
}

WRAP(EXEC, int, execvpe, const char *file, char *const argv[], char *const envp[]) {
    return run_exec(SITE(execvpe), SEARCH_PATH, file, argv, envp);
}

WRAP(EXEC, int, execv, const char *path, char *const argv[]) {
    return run_exec(SITE(execv), EXACT_PATH, path, argv, environ);
}

WRAP(EXEC, int, execvp, const char *file, char *const argv[]) {
    return run_exec(SITE(execvp), SEARCH_PATH, file, argv, environ);
}

static int run_exec(uint32_t site, Lookup lookup, const char *command, char *const argv[],
                    char *const envp[]) {
    Program program;
    inspect(&program, command, lookup);
    char *const *environment = ENVIRONMENT(&program.launch, envp);
    begin_exec(&program, site);
    return exec_failed(site,
                       (lookup == SEARCH_PATH ? REAL(execvpe) : REAL(execve))(command, argv, environment));
}

static int run_exec_list(uint32_t site, Lookup lookup, bool has_environment, const char *command,
                         const char *first, va_list rest) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char **argv = alloca((count + 1) * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return run_exec(site, lookup, command, argv, has_environment ? va_arg(rest, char *const *) : environ);
}

#define WRAP_EXEC_LIST(name, lookup, has_environment) \
    WRAP(EXEC, int, name, const char *command, const char *first, ...) { \
        va_list rest; \
        va_start(rest, first); \
        int result = run_exec_list(SITE(name), lookup, has_environment, command, first, rest); \
        va_end(rest); \
        return result; \
    }

WRAP_EXEC_LIST(execl, EXACT_PATH, false)
WRAP_EXEC_LIST(execlp, SEARCH_PATH, false)
WRAP_EXEC_LIST(execle, EXACT_PATH, true)

static void inspect_at(Program *program, int directory, const char *path) {
    Text text = text_start(program->found, sizeof program->found);
    if (path[0] != '/' && directory != AT_FDCWD) {
        text_add(&text, "/proc/self/fd/");
        text_add_number(&text, (unsigned)directory, 10);
        text_add(&text, path[0] ? "/" : "");
    }
    text_add(&text, path);
    inspect(program, program->found, EXACT_PATH);
}

#define WRAP_EXEC_AT(name, path, parameters, arguments) \
    WRAP(EXEC, int, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        Program program; \
        inspect_at(&program, fd, path); \
        envp = ENVIRONMENT(&program.launch, envp); \
        begin_exec(&program, site); \
        return exec_failed(site, REAL(name) arguments); \
    }

WRAP_EXEC_AT(fexecve, "", (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))
WRAP_EXEC_AT(execveat, path, (int fd, const char *path, char *const argv[], char *const envp[], int flags),
             (fd, path, argv, envp, flags))

#define WRAP_SPAWN(name, lookup) \
    WRAP(SPAWN, int, name, pid_t *pid, const char *command, const posix_spawn_file_actions_t *actions, \
         const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
        uint32_t site = SITE(name); \
        Program program; \
        inspect(&program, command, lookup); \
        pid_t own_pid = 0; \
        if (!pid) \
            pid = &own_pid; \
        CALL_BEGIN(site, describe(&program, site), ++weft_thread.children); \
        char *const *environment = ENVIRONMENT(&program.launch, envp); \
        int error = REAL(name)(pid, command, actions, attributes, argv, environment); \
        CALL_END(site, error ? error_result(error) : (WireWord)*pid); \
        return error; \
    }

WRAP_SPAWN(posix_spawn, EXACT_PATH)
WRAP_SPAWN(posix_spawnp, SEARCH_PATH)

/* system and popen take no environment. If the program has cleaned its own, the shell that they start is
 * made to start a second one with Weft's variables, since changing `environ` would race with other threads.
 */

static void add_quoted(Text *text, const char *string) {
    text_add(text, " '");
    for (; *string; string++) {
        if (*string == '\'')
            text_add(text, "'\\'");
        text_add_char(text, *string);
    }
    text_add_char(text, '\'');
}

static bool is_in_environ(const char *assignment) {
    for (char **variable = environ; variable && *variable; variable++) {
        if (*variable == assignment)
            return true;
    }
    return false;
}

static const char *traced_command(const char *command, char *const *environment, char *buffer, size_t size) {
    Text text = text_start(buffer, size);
    text_add(&text, "export");
    for (; *environment; environment++) {
        if (!is_in_environ(*environment))
            add_quoted(&text, *environment);
    }
    text_add(&text, "; exec /bin/sh -c");
    add_quoted(&text, command);
    text_add(&text, " sh");
    return text.cut ? command : buffer;
}

#define WRAP_SHELL(op, type, name, parameters, arguments, event_result) \
    WRAP(op, type, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        Launch launch = own_launch(); \
        char *const *environment = site && command ? ENVIRONMENT(&launch, environ) : environ; \
        if (environment != environ) { \
            size_t size = 2 * strlen(command) + 4 * MAX_PATH_BYTES; \
            command = traced_command(command, environment, alloca(size), size); \
        } \
        CALL_BEGIN(site, 0); \
        type result = REAL(name) arguments; \
        CALL_END(site, event_result); \
        return result; \
    }

WRAP_SHELL(WAIT_CHILD, int, system, (const char *command), (command), errno_result(result))
WRAP_SHELL(SPAWN, FILE *, popen, (const char *command, const char *mode), (command, mode),
           errno_result(result ? 0 : -1))
