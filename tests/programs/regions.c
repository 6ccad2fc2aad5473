/* regions THREADS COUNT: each thread runs COUNT outer regions, each around two inner ones. */
#include <weft.h>

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 64
};

static long count;

static void *work(void *unused) {
    for (long i = 0; i < count; i++) {
        WEFT_SCOPE("outer");
        WEFT_BEGIN("first");
        WEFT_NEXT("second");
        WEFT_END();
    }
    return unused;
}

int main(int argc, char **argv) {
    long thread_count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    count = strtol(argv[2], NULL, 10);
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
