/* named NAME...: gives each name to a thread, a lock, a region and a note. */
#include <weft.h>

#include <pthread.h>
#include <unistd.h>

static void *use_name(void *name) {
    pthread_mutex_t lock;
    pthread_mutex_init(&lock, NULL);
    weft_thread_name(name);
    weft_object_name(&lock, name);
    weft_begin(name);
    pthread_mutex_lock(&lock);
    WEFT_NOTE("%s", (const char *)name);
    usleep(1000);
    pthread_mutex_unlock(&lock);
    WEFT_END();
    pthread_mutex_destroy(&lock);
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, use_name, argv[i]);
        pthread_join(thread, NULL);
    }
    return 0;
}
