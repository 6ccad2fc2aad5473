/* Makes a job of each call of a timer's SIGEV_THREAD function, whose threads libc starts unseen. */
#ifndef WEFT_INTERPOSE_CALLBACKS_H
#define WEFT_INTERPOSE_CALLBACKS_H

#include <signal.h>
#include <stdint.h>

typedef struct Callback {
    void (*function)(union sigval value);
    union sigval value;
    uint32_t timer; /* its object, which the caller sets once the timer exists */
} Callback;

/* Changes the notice so that it calls its function through Weft. Returns null, and leaves it alone, once the
 * process has made too many such timers. */
__attribute__((visibility("hidden"))) Callback *weft_watch_callback(struct sigevent *notice);

#endif
