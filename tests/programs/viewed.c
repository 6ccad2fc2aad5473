/* A consumer waits for a producer's message, amid spans, notes and counters whose numbers are known. */
#include <pthread.h>
#include <unistd.h>
#include <weft.h>

enum {
    STEPS = 200000,
    NOTES = 5
};

static int ends[2];

static void *produce(void *unused) {
    pthread_setname_np(pthread_self(), "producer");
    WEFT_BEGIN("outer");
    WEFT_COUNTER("level", -1);
    for (int i = 0; i < STEPS; i++) {
        WEFT_BEGIN("step");
        WEFT_END();
    }
    for (int i = 0; i < NOTES; i++) {
        usleep(20000);
        WEFT_NOTE("batch %d is done", i);
        WEFT_COUNTER("level", i * 10);
    }
    WEFT_END();
    WEFT_BEGIN("</script><b>\xff");
    usleep(5000);
    WEFT_END();
    return write(ends[1], "x", 1) == 1 ? unused : ends;
}

int main(void) {
    pthread_t producer;
    char byte;
    if (pipe(ends) != 0 || pthread_create(&producer, NULL, produce, NULL) != 0 ||
        read(ends[0], &byte, 1) != 1)
        return 1;
    return pthread_join(producer, NULL);
}
