/* Pipelines with one slow stage, and files moved a byte at a time. The twins are balanced, or buffered. */
#include "harness.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ITEMS = 100,
    ITEM_US = 700,
    QUEUE_SLOTS = 4,
    ITEM_BYTES = 16384,
    FILE_BYTES = 100000
};

typedef struct Queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int length;
    sem_t items;
    sem_t room;
    int ends[2];
} Queue;

static Queue queues[2];
static void (*move_item)(Queue *queue, bool in);
static int stage_count;
static int slow_stage;

static void move_with_condition(Queue *queue, bool in) {
    pthread_mutex_lock(&queue->lock);
    while (queue->length == (in ? QUEUE_SLOTS : 0))
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->length += in ? 1 : -1;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static void move_with_semaphores(Queue *queue, bool in) {
    sem_wait(in ? &queue->room : &queue->items);
    sem_post(in ? &queue->items : &queue->room);
}

static void transfer(int descriptor, bool out, size_t bytes, size_t most_at_once) {
    char data[ITEM_BYTES] = {0};
    while (bytes > 0) {
        size_t size = bytes < most_at_once ? bytes : most_at_once;
        ssize_t done = out ? write(descriptor, data, size) : read(descriptor, data, size);
        if (done <= 0)
            abort();
        bytes -= (size_t)done;
    }
}

static void move_through_pipe(Queue *queue, bool in) {
    transfer(queue->ends[in], in, ITEM_BYTES, ITEM_BYTES);
}

static void *run_stage(void *data) {
    static const char *const names[] = {"decode", "filter", "encode"};
    int stage = *(const int *)data;
    weft_thread_name(names[stage]);
    weft_begin(names[stage]);
    for (int i = 0; i < ITEMS; i++) {
        if (stage > 0)
            move_item(&queues[stage - 1], false);
        work(!planted ? ITEM_US : stage == slow_stage ? 2 * ITEM_US : ITEM_US / 5);
        if (stage < stage_count - 1)
            move_item(&queues[stage], true);
    }
    WEFT_END();
    return NULL;
}

static void prepare(void (*move)(Queue *, bool), int count, int slow) {
    move_item = move;
    stage_count = count;
    slow_stage = slow;
    for (Queue *queue = queues; queue < queues + 2; queue++) {
        pthread_mutex_init(&queue->lock, NULL);
        pthread_cond_init(&queue->changed, NULL);
        sem_init(&queue->items, 0, 0);
        sem_init(&queue->room, 0, QUEUE_SLOTS);
        if (pipe(queue->ends) != 0)
            abort();
    }
}

static void stage_thread(int index) {
    run_stage(&index);
}

static void slow_producer(void) {
    prepare(move_with_condition, 2, 0);
    run_team(stage_count, stage_thread);
}

static void slow_middle(void) {
    prepare(move_with_condition, 3, 1);
    run_team(stage_count, stage_thread);
}

static void slow_consumer(void) {
    prepare(move_with_semaphores, 2, 1);
    run_team(stage_count, stage_thread);
}

static void slow_process(void) {
    prepare(move_through_pipe, 3, 2);
    for (int stage = 0; stage < stage_count; stage++) {
        if (fork() == 0) {
            run_stage(&stage);
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void use_file(bool tiny_writes, bool tiny_reads) {
    int file = open("data.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
    transfer(file, true, FILE_BYTES, tiny_writes ? 1 : ITEM_BYTES);
    lseek(file, 0, SEEK_SET);
    transfer(file, false, FILE_BYTES, tiny_reads ? 1 : ITEM_BYTES);
    close(file);
    work(10000);
}

static void byte_writes(void) {
    use_file(planted, false);
}

static void byte_reads(void) {
    use_file(false, planted);
}

static void commits(void) {
    static const char change[100];
    int file = open("data.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (int i = 1; i <= 120; i++) {
        if (write(file, change, sizeof change) > 0 && (planted || i == 120))
            fsync(file);
    }
    close(file);
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"producer", slow_producer}, {"middle", slow_middle},
                                 {"consumer", slow_consumer}, {"pipes", slow_process},
                                 {"writes", byte_writes},     {"reads", byte_reads},
                                 {"commits", commits},        {NULL, NULL}};
    return run_mode(argc, argv, modes);
}
