/* A library whose one function and lock are named by -DNAME. */
#include <dlfcn.h>
#include <pthread.h>

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

static pthread_mutex_t JOIN(NAME, _lock) = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((noinline)) void NAME(void) {
    pthread_mutex_lock(&JOIN(NAME, _lock));
    pthread_mutex_unlock(&JOIN(NAME, _lock));
}

/* Says whether `sibling`, if named, could be opened from here. */
int enter(const char *sibling) {
    NAME();
    return !sibling || dlopen(sibling, RTLD_NOW);
}
