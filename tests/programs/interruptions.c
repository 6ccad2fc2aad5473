/* Control flow that does not return the way it came: handlers, jumps, contexts and cancellation. */
#include "scenario.h"

#include <weft.h>

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile long handled;
static sigjmp_buf restart;

static void emit_in_handler(int signal_number) {
    WEFT_SCOPE("handler");
    WEFT_COUNTER("signal", signal_number);
    handled++;
}

static void jump_from_handler(int signal_number) {
    emit_in_handler(signal_number);
    siglongjmp(restart, 1);
}

static void tick_every(long microseconds, void (*handler)(int)) {
    struct timeval interval = {.tv_usec = microseconds};
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

/* timer COUNT: emits flat out under a 20 kHz timer, until its handler has run COUNT times. */
static void timer(char **args) {
    long regions = 0;
    long count = number(args[0]);
    tick_every(50, emit_in_handler);
    for (; handled < count; regions++) {
        WEFT_SCOPE("main");
    }
    tick_every(0, SIG_IGN);
    printf("%ld %ld\n", regions, handled);
}

static void timer_jumps(char **args) {
    WEFT_SCOPE("whole run");
    if (sigsetjmp(restart, 1) == 0)
        tick_every(50, jump_from_handler);
    while (handled < number(args[0])) {
        WEFT_SCOPE("main");
    }
    tick_every(0, SIG_IGN);
    WEFT_SCOPE("after");
    printf("%ld\n", handled);
}

static jmp_buf caught;

static void descend(int levels) {
    WEFT_SCOPE("skipped");
    if (levels == 1)
        longjmp(caught, 1);
    if (levels > 1)
        descend(levels - 1);
}

static void long_jump(char **args) {
    (void)args;
    WEFT_SCOPE("outer");
    if (setjmp(caught) == 0)
        descend(3);
    WEFT_SCOPE("after");
}

static ucontext_t main_context;
static ucontext_t coroutine_context;

static void coroutine(void) {
    WEFT_SCOPE("coroutine");
    swapcontext(&coroutine_context, &main_context);
    puts("resumed");
}

static void contexts(char **args) {
    (void)args;
    static char stack[1 << 16];
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine_context.uc_link = &main_context;
    makecontext(&coroutine_context, coroutine, 0);
    WEFT_SCOPE("outer");
    for (int turn = 0; turn < 2; turn++) {
        WEFT_SCOPE("turn");
        swapcontext(&main_context, &coroutine_context);
    }
}

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void unlock_after_cancel(void *unused) {
    (void)unused;
    printf("unlock: %d\n", pthread_mutex_unlock(&mutex));
}

static void *wait_forever(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock_after_cancel, NULL);
    while (pthread_cond_wait(&never, &mutex) == 0) {
    }
    pthread_cleanup_pop(0);
    return unused;
}

static void cancel(char **args) {
    void *result = NULL;
    pthread_t thread = start(wait_forever, args);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
}

SCENARIOS(SCENARIO(timer), SCENARIO(timer_jumps), SCENARIO(long_jump), SCENARIO(contexts), SCENARIO(cancel))
