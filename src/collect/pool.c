#include "collect/pool.h"

#include "model/error.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_SMALL_CHUNKS = 128,
    FIRST_LARGE_CHUNKS = 8,
    FEWEST_SMALL_CHUNKS = 4,
    LARGE_SHARE = 3,     /* large chunks take at most one part in this many */
    RESERVE_SHARE = 8,   /* and one part in this many of each size is its reserve */
    HURRIED_NS = 5000000 /* a size that runs low this soon after the last pass needs more chunks */
};

typedef struct Ring {
    uint32_t *offsets; /* what the shared slots should hold */
    uint32_t mask;
    uint32_t taken; /* claims before this one have been seen */
    uint32_t tail;
    uint32_t total;
    uint32_t most;
    bool ran_low;
} Ring;

struct Pool {
    int fd;
    char *base;
    WirePool *header;
    WireClaims *claims;
    uint32_t *slots[POOL_SIZES];
    uint32_t bytes;
    uint32_t used_bytes;
    uint32_t heartbeat;
    int offers_since_beat;
    int woken;
    uint32_t alerts_taken;
    Ring rings[POOL_SIZES];
    GArray *unready; /* of PoolChunk: claimed, but without an intact label when last seen */
    uint64_t released_nameless;
    int64_t last_adapted_ns;
    struct robust_list_head will;
    struct robust_list_head *libc_will; /* the list that `will` stands in for, or null */
};

static WireChunk *chunk_at(const Pool *pool, uint32_t offset) {
    return (WireChunk *)(pool->base + offset);
}

static void offer(Pool *pool, PoolSize size, uint32_t offset) {
    Ring *ring = &pool->rings[size];
    pool->offers_since_beat++;
    __atomic_store_n(&chunk_at(pool, offset)->state, CHUNK_FREE, __ATOMIC_RELAXED);
    ring->offsets[ring->tail & ring->mask] = offset;
    __atomic_store_n(&pool->slots[size][ring->tail & ring->mask], offset, __ATOMIC_RELAXED);
    /* Pairs with the acquiring load in a writer's claim, which can then see the slot and the freed chunk. */
    __atomic_store_n(&pool->header->rings[size].tail, ++ring->tail, __ATOMIC_RELEASE);
}

/* The memory is allocated before any writer can touch it, so that a lack of it is never a SIGBUS there. */
static bool extend(Pool *pool, uint32_t bytes) {
    if (bytes > pool->bytes - pool->used_bytes || fallocate(pool->fd, 0, pool->used_bytes, bytes) != 0)
        return false;
    uint32_t page_start = pool->used_bytes & -(uint32_t)getpagesize();
    pool->used_bytes += bytes;
    madvise(pool->base + page_start, pool->used_bytes - page_start, MADV_POPULATE_WRITE);
    return true;
}

static bool grow(Pool *pool, PoolSize size, uint32_t count) {
    Ring *ring = &pool->rings[size];
    uint32_t offset = pool->used_bytes;
    count = MIN(count, MIN(ring->most - ring->total, (pool->bytes - offset) / pool_chunk_bytes(size)));
    if (count == 0 || !extend(pool, count * pool_chunk_bytes(size)))
        return false;
    ring->total += count;
    __atomic_store_n(&pool->header->rings[size].reserve, MIN(ring->total / RESERVE_SHARE, 256),
                     __ATOMIC_RELAXED);
    for (uint32_t i = 0; i < count; i++)
        offer(pool, size, offset + i * pool_chunk_bytes(size));
    return true;
}

static uint32_t round_up(size_t bytes, size_t unit) {
    return (uint32_t)((bytes + unit - 1) / unit * unit);
}

static uint32_t power_of_two_above(uint32_t count) {
    return UINT32_C(1) << g_bit_storage(count);
}

static bool lay_out(Pool *pool) {
    pool->rings[POOL_SMALL].most = pool->bytes / pool_chunk_bytes(POOL_SMALL);
    pool->rings[POOL_LARGE].most = pool->bytes / LARGE_SHARE / pool_chunk_bytes(POOL_LARGE);
    WirePool header = {.magic = POOL_MAGIC, .bytes = pool->bytes};
    size_t end = sizeof header;
    for (PoolSize size = 0; size < POOL_SIZES; size++) {
        Ring *ring = &pool->rings[size];
        ring->mask = power_of_two_above(ring->most) - 1;
        ring->offsets = g_new(uint32_t, ring->mask + 1);
        header.rings[size] = (WireRing){.mask = ring->mask, .slots_offset = (uint32_t)end};
        pool->slots[size] = (uint32_t *)(pool->base + end);
        end += (ring->mask + 1) * sizeof(uint32_t);
    }
    header.claims_offset = round_up(end, (size_t)getpagesize());
    header.shared_mask = power_of_two_above(pool->bytes / 8192) - 1;
    end = header.claims_offset + sizeof(WireClaims) + (header.shared_mask + 1) * sizeof(WireSlot);
    pool->used_bytes = round_up(end, pool_chunk_bytes(POOL_SMALL));
    if (pool->used_bytes > pool->bytes || fallocate(pool->fd, 0, 0, pool->used_bytes) != 0)
        return false;
    pool->header = memcpy(pool->base, &header, sizeof header);
    pool->claims = (WireClaims *)(pool->base + header.claims_offset);
    pool->claims->lost = WIRE_SEAL;
    grow(pool, POOL_SMALL, FIRST_SMALL_CHUNKS);
    grow(pool, POOL_LARGE, FIRST_LARGE_CHUNKS);
    return pool->rings[POOL_SMALL].total >= FEWEST_SMALL_CHUNKS;
}

_Static_assert(POOL_OVER == FUTEX_OWNER_DIED, "the kernel must be able to end a recording");

/* Has the kernel tell writers when this thread dies. A robust mutex of libc's would do the same, but would
 * put pointers into the pool. Where the kernel refuses, as under an emulator, writers go by the heartbeat. */
static void make_will(Pool *pool) {
    pool->header->collector = (uint32_t)gettid();
    pool->will = (struct robust_list_head){.list = {&pool->will.list},
                                           .list_op_pending = (struct robust_list *)&pool->header->collector};
    if (syscall(SYS_get_robust_list, 0, &pool->libc_will, &(size_t){0}) == 0)
        syscall(SYS_set_robust_list, &pool->will, sizeof pool->will);
}

Pool *pool_new(const char *name, uint32_t most_bytes, GError **error) {
    Pool *pool = g_new0(Pool, 1);
    struct rlimit file_size = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &file_size);
    struct rlimit address_space = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    most_bytes = (uint32_t)MIN(most_bytes, address_space.rlim_cur / POOL_ADDRESS_SPACE_SHARE);
    pool->bytes = (uint32_t)MIN(most_bytes, file_size.rlim_cur);
    pool->unready = g_array_new(FALSE, FALSE, sizeof(PoolChunk));
    pool->fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    pool->base =
        pool->fd < 0 ? MAP_FAILED : mmap(NULL, pool->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, pool->fd, 0);
    /* Shrinking the file would take pages from under every process that maps it. */
    if (pool->base != MAP_FAILED && fcntl(pool->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0 &&
        lay_out(pool)) {
        make_will(pool);
        return pool;
    }
    g_set_error(error, WEFT_ERROR, ERROR_FAILED, "cannot make the event buffers: %s",
                pool->bytes < most_bytes ? "the limit on file size (ulimit -f) is too low"
                                         : g_strerror(errno));
    pool_free(pool);
    return NULL;
}

void pool_close(Pool *pool) {
    __atomic_store_n(&pool->header->collector, POOL_OVER, __ATOMIC_RELAXED);
    pool_beat(pool);
}

void pool_free(Pool *pool) {
    if (pool->header)
        pool_close(pool);
    if (pool->will.list_op_pending)
        syscall(SYS_set_robust_list, pool->libc_will, sizeof pool->will);
    if (pool->base != MAP_FAILED)
        munmap(pool->base, pool->bytes);
    if (pool->fd >= 0)
        close(pool->fd);
    for (PoolSize size = 0; size < POOL_SIZES; size++)
        g_free(pool->rings[size].offsets);
    g_array_unref(pool->unready);
    g_free(pool);
}

int pool_fd(const Pool *pool) {
    return pool->fd;
}

WirePool *pool_settings(Pool *pool) {
    return pool->header;
}

/* The head of a ring, put back where it was last seen if something has overwritten it. */
static uint32_t head_of(const Pool *pool, PoolSize size) {
    const Ring *ring = &pool->rings[size];
    uint32_t *shared = &pool->claims->rings[size].head;
    uint32_t head = __atomic_load_n(shared, __ATOMIC_SEQ_CST);
    if (head - ring->taken <= ring->tail - ring->taken)
        return head;
    __atomic_store_n(shared, ring->taken, __ATOMIC_RELAXED);
    return ring->taken;
}

static uint32_t available(const Pool *pool, PoolSize size) {
    return pool->rings[size].tail - head_of(pool, size);
}

static bool read_label(PoolChunk chunk, WireLabel *label) {
    if (!chunk_is_labelled(chunk.memory))
        return false;
    *label = chunk.memory->label;
    /* From here on the compiler must use the copy. */
    __asm__("" ::"r"(label) : "memory");
    return label_sum(label) == chunk.memory->label_sum && label->stream <= STREAM_TALLIES;
}

static bool take_unready(Pool *pool, PoolChunk *chunk, WireLabel *label) {
    for (guint i = 0; i < pool->unready->len; i++) {
        *chunk = g_array_index(pool->unready, PoolChunk, i);
        bool is_closed = __atomic_load_n(&chunk->memory->state, __ATOMIC_ACQUIRE) == CHUNK_CLOSED;
        if (read_label(*chunk, label)) {
            g_array_remove_index(pool->unready, i);
            return true;
        }
        if (is_closed) {
            g_array_remove_index(pool->unready, i--);
            pool_release(pool, *chunk);
            pool->released_nameless++;
        }
    }
    return false;
}

bool pool_take_claim(Pool *pool, PoolChunk *chunk, WireLabel *label) {
    if (take_unready(pool, chunk, label))
        return true;
    for (PoolSize size = 0; size < POOL_SIZES; size++) {
        for (Ring *ring = &pool->rings[size]; ring->taken != ring->tail;) {
            *chunk = (PoolChunk){chunk_at(pool, ring->offsets[ring->taken & ring->mask]), size};
            /* A label shows a claim even when the head has been overwritten. */
            if (ring->taken == head_of(pool, size) && !chunk_is_labelled(chunk->memory))
                break;
            ring->taken++;
            if (read_label(*chunk, label))
                return true;
            g_array_append_val(pool->unready, *chunk);
        }
    }
    return false;
}

uint64_t pool_nameless_chunks(const Pool *pool) {
    uint64_t count = pool->released_nameless;
    for (guint i = 0; i < pool->unready->len; i++) {
        PoolChunk chunk = g_array_index(pool->unready, PoolChunk, i);
        count += __atomic_load_n(&chunk.memory->state, __ATOMIC_ACQUIRE) != CHUNK_FREE &&
                 !read_label(chunk, &(WireLabel){0});
    }
    return count;
}

void pool_release(Pool *pool, PoolChunk chunk) {
    offer(pool, chunk.size, (uint32_t)((char *)chunk.memory - pool->base));
}

bool pool_is_short(const Pool *pool) {
    return available(pool, POOL_SMALL) < pool->rings[POOL_SMALL].total / 2;
}

void pool_adapt(Pool *pool, uint32_t held, int64_t now_ns) {
    bool hurried = now_ns - pool->last_adapted_ns < HURRIED_NS;
    pool->last_adapted_ns = now_ns;
    Ring *large = &pool->rings[POOL_LARGE];
    if ((large->ran_low && hurried) || available(pool, POOL_LARGE) < large->total / 2)
        grow(pool, POOL_LARGE, MIN(large->total, 32));

    Ring *small = &pool->rings[POOL_SMALL];
    held += pool->unready->len;
    bool crowded = held > small->total / 3;
    bool grew = (crowded || (small->ran_low && hurried && small->total < 1024)) &&
                grow(pool, POOL_SMALL, small->total);
    __atomic_store_n(&pool->header->exhausted,
                     !grew && held + pool->header->rings[POOL_SMALL].reserve >= small->total,
                     __ATOMIC_RELAXED);
}

void pool_beat(Pool *pool) {
    /* Pairs with a waiting writer, which announces itself and then tries for a chunk once more. */
    __atomic_store_n(&pool->header->heartbeat, ++pool->heartbeat, __ATOMIC_SEQ_CST);
    /* Waking thousands of writers for one chunk would starve the collector. The rest see the beat when their
     * naps end. */
    int wakes = pool->offers_since_beat;
    pool->offers_since_beat = 0;
    if (wakes > 0 && __atomic_exchange_n(&pool->claims->writers_waiting, 0, __ATOMIC_SEQ_CST) &&
        syscall(SYS_futex, &pool->header->heartbeat, FUTEX_WAKE, wakes) == wakes)
        __atomic_store_n(&pool->claims->writers_waiting, 1, __ATOMIC_SEQ_CST);
}

/* Whether writers have claimed half of the chunks that were free when the collector last looked. */
static bool check_low(Pool *pool) {
    bool any = false;
    for (PoolSize size = 0; size < POOL_SIZES; size++) {
        Ring *ring = &pool->rings[size];
        ring->ran_low =
            head_of(pool, size) != ring->taken && available(pool, size) <= pool->header->rings[size].low;
        any |= ring->ran_low;
    }
    return any;
}

void pool_sleep(Pool *pool, int64_t timeout_ns) {
    for (PoolSize size = 0; size < POOL_SIZES; size++) {
        const Ring *ring = &pool->rings[size];
        WireRing *shared = &pool->header->rings[size];
        __atomic_store_n(&shared->low, (ring->tail - ring->taken + shared->reserve) / 2, __ATOMIC_RELAXED);
    }
    uint32_t *asleep = &pool->claims->collector_asleep;
    __atomic_store_n(asleep, 1, __ATOMIC_SEQ_CST);
    if (!check_low(pool) && !__atomic_exchange_n(&pool->woken, 0, __ATOMIC_SEQ_CST) &&
        !pool_is_alerted(pool) && timeout_ns > 0) {
        struct timespec timeout = {.tv_sec = timeout_ns / 1000000000, .tv_nsec = timeout_ns % 1000000000};
        syscall(SYS_futex, asleep, FUTEX_WAIT, 1, &timeout);
        check_low(pool);
    }
    __atomic_store_n(asleep, 0, __ATOMIC_RELAXED);
}

void pool_wake(Pool *pool) {
    int saved_errno = errno;
    __atomic_store_n(&pool->woken, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&pool->claims->collector_asleep, 0, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &pool->claims->collector_asleep, FUTEX_WAKE, 1);
    errno = saved_errno;
}

bool pool_is_alerted(const Pool *pool) {
    return __atomic_load_n(&pool->claims->alerts, __ATOMIC_SEQ_CST) != pool->alerts_taken;
}

uint32_t pool_take_alerts(Pool *pool) {
    /* Pairs with weft_alert, whose event can then be found. */
    pool->alerts_taken = __atomic_load_n(&pool->claims->alerts, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&pool->claims->alerting_thread, __ATOMIC_RELAXED);
}

void pool_answer_alerts(Pool *pool) {
    uint32_t *answered = &pool->header->alerts_answered;
    if (__atomic_exchange_n(answered, pool->alerts_taken, __ATOMIC_RELEASE) != pool->alerts_taken)
        syscall(SYS_futex, answered, FUTEX_WAKE, INT_MAX);
}

void pool_set_paused(Pool *pool, bool is_paused) {
    if (pool->header->pause_epoch % 2 != is_paused)
        __atomic_add_fetch(&pool->header->pause_epoch, 1, __ATOMIC_SEQ_CST);
}

void pool_note_paused(Pool *pool, int pid) {
    for (PausedList list = 0; list < PAUSED_LISTS; list++)
        __atomic_fetch_or(pool_paused_word(pool->claims, list, pid), pool_paused_bit(pid), __ATOMIC_SEQ_CST);
}

int64_t pool_lost(const Pool *pool) {
    return (int64_t)wire_unseal(__atomic_load_n(&pool->claims->lost, __ATOMIC_RELAXED)) - 1;
}
