/* Passes once through each part of the recorder that has code of its own for each architecture. */
#include <weft.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 3,
    ROUNDS = 2000
};

static pthread_mutex_t counter_lock = PTHREAD_MUTEX_INITIALIZER;
static int counter;
static jmp_buf way_out;

static void *count(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        WEFT_SCOPE("round");
        pthread_mutex_lock(&counter_lock);
        counter++;
        pthread_mutex_unlock(&counter_lock);
    }
    return unused;
}

static void jump(void) {
    WEFT_BEGIN("landing");
    if (setjmp(way_out) == 0) {
        WEFT_BEGIN("abandoned");
        longjmp(way_out, 1);
    }
    WEFT_BEGIN("after the jump");
    WEFT_END();
    WEFT_END();
}

static int status_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    WEFT_NOTE("%d rounds, %s, %.1f", counter, "done", 2.5);
    jump();

    pid_t child = fork();
    if (child == 0) {
        WEFT_BEGIN("child");
        WEFT_END();
        _exit(7);
    }
    int forked = status_of(child);
    child = vfork();
    if (child == 0)
        _exit(8);
    printf("%d %d %d %d\n", counter, forked, status_of(child), syscall(SYS_getpid) == getpid());
    return 0;
}
