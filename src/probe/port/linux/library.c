/* libweft: connects a program's probes to the recorder, if there is a recording. */
#include "probe/port/linux/probes.h"
#include "probe/port/linux/recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define QUOTE(name) #name
#define NAME_OF(macro) QUOTE(macro)

const struct weft_probes *weft_recorder;

/* Runs before the program's own constructors, which may hold probes. */
__attribute__((constructor(101))) static void connect_probes(void) {
    if (weft_recorder || !secure_getenv(POOL_VARIABLE))
        return;
    int saved_errno = errno;
    const struct weft_probes *const *preloaded = dlsym(RTLD_DEFAULT, NAME_OF(PRELOADED_PROBES));
    if (preloaded) {
        weft_recorder = *preloaded;
    } else {
        /* Nothing is preloaded into a static executable, so it records by itself. */
        dlerror();
        if (weft_ready()) {
            pthread_atfork(NULL, NULL, weft_after_fork);
            weft_recorder = &weft_probe_table;
        }
    }
    if (weft_recorder)
        weft_recorder->adopt_counting(&weft_counting);
    errno = saved_errno;
}

__attribute__((destructor(101))) static void report_exit(void) {
    if (weft_recorder == &weft_probe_table)
        weft_report_thread_end(true);
}
