#include "collect/rings.h"

#include "collect/small_file.h"
#include "wire/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* With less room than this, a ring has probably turned a record away. */
    FULL_MARGIN_BYTES = 512
};

typedef struct Reader {
    struct perf_event_mmap_page *page;
    const uint8_t *data;
    uint64_t tail;
    uint64_t head;
    uint64_t full_at;  /* the head when it was last found full */
    int64_t freed_ns;  /* when it had room again */
    int64_t last_ns;   /* of the last record read */
    int64_t loss_ns;   /* when a loss began that it has not reported yet, or -1 */
    KernelRecord next; /* while tail is below head */
    struct perf_event_header next_header;
} Reader;

struct Rings {
    const KernelEvents *events;
    Sink *sink;
    uint64_t origin_ns;
    int64_t kernel_origin_ns; /* the kernel's stamps ignore time namespaces */
    Reader *readers;
    Reader **heap; /* those with a record to give, earliest first */
    guint heap_size;
    int64_t loss_until_ns;
    int64_t reported_lost;

    Pool *pool;
    GThread *watcher;
    int stop_fd;
    bool filling;                                       /* set by the watcher */
    uint64_t copy[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* of a record that wraps around */
};

static int64_t monotonic_offset_ns(void) {
    SmallFile offsets;
    if (!small_file_read(&offsets, "/proc/self/timens_offsets") || !strstr(offsets.text, "monotonic"))
        return 0;
    return number_after(offsets.text, "monotonic", 0) * 1000000000 +
           number_after(offsets.text, "monotonic", 1);
}

Rings *rings_new(const KernelEvents *events, Sink *sink, uint64_t origin_ns) {
    Rings *rings = g_new0(Rings, 1);
    rings->events = events;
    rings->sink = sink;
    rings->origin_ns = origin_ns;
    rings->kernel_origin_ns = (int64_t)origin_ns - monotonic_offset_ns();
    rings->readers = g_new(Reader, events->rings->len);
    rings->heap = g_new(Reader *, events->rings->len);
    rings->loss_until_ns = -1;
    for (guint i = 0; i < events->rings->len; i++) {
        struct perf_event_mmap_page *page = g_array_index(events->rings, CpuRing, i).page;
        rings->readers[i] =
            (Reader){.page = page, .data = (uint8_t *)page + getpagesize(), .loss_ns = -1, .next.ring = i};
    }
    return rings;
}

static void *watch(void *data) {
    Rings *rings = data;
    int set = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(set, EPOLL_CTL_ADD, rings->stop_fd, &(struct epoll_event){EPOLLIN, {.fd = rings->stop_fd}});
    for (guint i = 0; i < rings->events->rings->len; i++) {
        int fd = g_array_index(rings->events->rings, CpuRing, i).fd;
        epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = fd}});
    }
    for (struct epoll_event ready = {.data.fd = -1}; set >= 0 && ready.data.fd != rings->stop_fd;) {
        epoll_wait(set, &ready, 1, -1);
        __atomic_store_n(&rings->filling, true, __ATOMIC_RELAXED);
        pool_wake(rings->pool);
    }
    close(set);
    return NULL;
}

void rings_watch(Rings *rings, Pool *pool) {
    rings->pool = pool;
    rings->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (rings->stop_fd >= 0)
        rings->watcher = g_thread_new("weft rings", watch, rings);
}

bool rings_are_filling(const Rings *rings) {
    return __atomic_load_n(&rings->filling, __ATOMIC_RELAXED);
}

static int64_t now_ns(const Rings *rings) {
    return (int64_t)(clock_monotonic_ns() - rings->origin_ns);
}

static void copy_out(const Rings *rings, const Reader *reader, uint64_t position, void *out, size_t size) {
    size_t offset = position & (rings->events->ring_bytes - 1);
    size_t first = MIN(size, rings->events->ring_bytes - offset);
    memcpy(out, reader->data + offset, first);
    memcpy((uint8_t *)out + first, reader->data, size - first);
}

static bool describe(const Rings *rings, const Reader *reader, uint64_t position,
                     struct perf_event_header *header, KernelRecord *record) {
    if (position >= reader->head)
        return false;
    copy_out(rings, reader, position, header, sizeof *header);
    size_t offset =
        header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - sizeof record->origin;
    copy_out(rings, reader, position + offset, &record->origin, sizeof record->origin);
    record->time_ns = (int64_t)record->origin.time - rings->kernel_origin_ns;
    return true;
}

bool rings_peek(Rings *rings, const KernelRecord *record, struct perf_event_header *header,
                KernelRecord *next) {
    Reader *reader = &rings->readers[record->ring];
    uint64_t head = reader->head;
    reader->head = __atomic_load_n(&reader->page->data_head, __ATOMIC_ACQUIRE);
    bool found = describe(rings, reader, reader->tail, header, next);
    reader->head = head;
    return found;
}

static void look_at_head(const Rings *rings, Reader *reader) {
    /* Pairs with the kernel's barrier between writing a record and moving the head. */
    reader->head = __atomic_load_n(&reader->page->data_head, __ATOMIC_ACQUIRE);
    if (reader->head - reader->page->data_tail + FULL_MARGIN_BYTES > rings->events->ring_bytes) {
        reader->full_at = reader->head;
        reader->freed_ns = INT64_MAX;
    }
}

static bool load_next(const Rings *rings, Reader *reader, int64_t until_ns) {
    return describe(rings, reader, reader->tail, &reader->next_header, &reader->next) &&
           reader->next.time_ns <= until_ns;
}

static void sift_down(Rings *rings, guint at) {
    Reader **heap = rings->heap;
    for (guint child; (child = 2 * at + 1) < rings->heap_size; at = child) {
        child += child + 1 < rings->heap_size && heap[child + 1]->next.time_ns < heap[child]->next.time_ns;
        if (heap[at]->next.time_ns <= heap[child]->next.time_ns)
            break;
        Reader *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static void record_gap(Rings *rings, int64_t start_ns, int64_t end_ns, int64_t lost) {
    rings->reported_lost += lost;
    SINK_RECORD(rings->sink, GAP,
                &(Gap){0, CLOCK_OF_TRACE, MAX(start_ns, 0), MAX(end_ns, 0), lost, GAP_OF_KERNEL});
}

static void note_losses(Rings *rings, Reader *reader) {
    KernelRecord *record = &reader->next;
    if (record->header->type == PERF_RECORD_LOST) {
        int64_t end_ns = reader->loss_ns < 0 ? record->time_ns : MIN(record->time_ns, reader->freed_ns);
        record_gap(rings, reader->last_ns, end_ns, ((const int64_t *)record->body)[1]);
    }
    record->during_loss = record->time_ns <= rings->loss_until_ns;
    record->last_before_loss = reader->tail == reader->full_at;
    reader->last_ns = record->time_ns;
    reader->loss_ns = record->last_before_loss ? record->time_ns : -1;
    if (record->last_before_loss)
        rings->loss_until_ns = MAX(rings->loss_until_ns, reader->freed_ns);
}

static const KernelRecord *take_record(Rings *rings, Reader *reader) {
    KernelRecord *record = &reader->next;
    size_t size = reader->next_header.size;
    size_t offset = reader->tail & (rings->events->ring_bytes - 1);
    record->header = (const void *)(reader->data + offset);
    if (offset + size > rings->events->ring_bytes) {
        copy_out(rings, reader, reader->tail, rings->copy, size);
        record->header = (const void *)rings->copy;
    }
    record->body = (const uint8_t *)(record->header + 1) +
                   (record->header->type == PERF_RECORD_SAMPLE ? sizeof record->origin : 0);
    record->body_size = size - sizeof *record->header - sizeof record->origin;
    reader->tail += size;
    note_losses(rings, reader);
    return record;
}

static void give_back(Rings *rings, Reader *reader) {
    if (reader->tail == reader->page->data_tail)
        return;
    look_at_head(rings, reader);
    /* The kernel may overwrite the records once it sees this. */
    __atomic_store_n(&reader->page->data_tail, reader->tail, __ATOMIC_RELEASE);
    if (reader->freed_ns == INT64_MAX)
        reader->freed_ns = now_ns(rings);
}

void rings_drain(Rings *rings, RecordReader *read, void *context) {
    __atomic_store_n(&rings->filling, false, __ATOMIC_RELAXED);
    /* Whatever caused a record from before this moment was itself written before it, on whichever CPU. Later
     * records could still lack their causes, so they wait. */
    int64_t until_ns = now_ns(rings);
    Reader *end = rings->readers + rings->events->rings->len;
    for (Reader *reader = rings->readers; reader < end; reader++) {
        look_at_head(rings, reader);
        if (load_next(rings, reader, until_ns))
            rings->heap[rings->heap_size++] = reader;
    }
    for (guint at = rings->heap_size / 2; at-- > 0;)
        sift_down(rings, at);
    while (rings->heap_size > 0) {
        Reader *reader = rings->heap[0];
        read(context, take_record(rings, reader));
        if (!load_next(rings, reader, until_ns))
            rings->heap[0] = rings->heap[--rings->heap_size];
        sift_down(rings, 0);
    }
    for (Reader *reader = rings->readers; reader < end; reader++)
        give_back(rings, reader);
    if (rings->loss_until_ns == INT64_MAX)
        rings->loss_until_ns = now_ns(rings);
}

/* A ring reports a loss with the next record that fits, and there may have been none. */
static void record_last_losses(Rings *rings) {
    int64_t start_ns = INT64_MAX;
    for (guint i = 0; i < rings->events->rings->len; i++) {
        if (rings->readers[i].loss_ns >= 0)
            start_ns = MIN(start_ns, rings->readers[i].loss_ns);
    }
    if (start_ns == INT64_MAX)
        return;
    int64_t lost = kernel_events_lost(rings->events);
    if (lost < 0 || lost > rings->reported_lost)
        record_gap(rings, start_ns, rings->loss_until_ns, MAX(lost - rings->reported_lost, 1));
}

void rings_finish(Rings *rings) {
    record_last_losses(rings);
    if (rings->watcher) {
        eventfd_write(rings->stop_fd, 1);
        g_thread_join(rings->watcher);
        close(rings->stop_fd);
    }
    g_free(rings->readers);
    g_free(rings->heap);
    g_free(rings);
}
