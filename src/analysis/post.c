#include "analysis/post.h"

#include "analysis/budget.h"
#include "analysis/team.h"
#include "files/scratch.h"
#include "model/search.h"

#include <errno.h>
#include <unistd.h>

enum {
    SLAB_BYTES = 1 << 18,
    SHIPMENT_BYTES = 1 << 22, /* that a member sends in one exchange */
    NO_FILE_YET = -2
};

#define PLACE_IN_FILE (UINT64_C(1) << 63)

/* Bytes that are only appended to. */
typedef struct Spool {
    GPtrArray *slabs;
    uint64_t memory_used;
    uint64_t most_memory;
    int fd; /* -1 if no file can be had */
    bool file_is_full;
    uint64_t file_size;
} Spool;

typedef struct Outbound {
    Parcel parcel;
    size_t address;
    guint member;
} Outbound;

struct Post {
    GMutex lock;
    Spool kept;
    GArray **parcels; /* by address; null where there are none */
    size_t address_count;
    Spool leaving;
    GArray *outbound;
};

static Spool spool_new(uint64_t most_memory) {
    return (Spool){g_ptr_array_new_with_free_func(g_free), .most_memory = most_memory, .fd = NO_FILE_YET};
}

static void spool_clear(Spool *spool) {
    g_ptr_array_unref(spool->slabs);
    if (spool->fd >= 0)
        close(spool->fd);
}

static bool spool_spill(Spool *spool, const uint8_t *data, size_t size) {
    if (spool->fd == NO_FILE_YET)
        spool->fd = scratch_open(NULL);
    spool->file_is_full = spool->file_is_full || spool->fd < 0 || !scratch_write(spool->fd, data, size, NULL);
    return !spool->file_is_full;
}

/* Without room on the disk, going over the budget is better than giving no report. */
static uint64_t spool_put(Spool *spool, const uint8_t *data, size_t size) {
    if (spool->memory_used + size > spool->most_memory && spool_spill(spool, data, size)) {
        spool->file_size += size;
        return PLACE_IN_FILE | (spool->file_size - size);
    }
    if (spool->memory_used + size > (uint64_t)spool->slabs->len * SLAB_BYTES) {
        spool->memory_used = (uint64_t)spool->slabs->len * SLAB_BYTES;
        g_ptr_array_add(spool->slabs, g_malloc(SLAB_BYTES));
    }
    uint64_t place = spool->memory_used;
    memcpy((uint8_t *)spool->slabs->pdata[place / SLAB_BYTES] + place % SLAB_BYTES, data, size);
    spool->memory_used += size;
    return place;
}

static ByteReader spool_read(const Spool *spool, const Parcel *parcel, Bytes *buffer) {
    if (!(parcel->place & PLACE_IN_FILE)) {
        const uint8_t *slab = spool->slabs->pdata[parcel->place / SLAB_BYTES];
        const uint8_t *data = slab + parcel->place % SLAB_BYTES;
        return (ByteReader){data, data + parcel->size, false};
    }
    buffer->size = 0;
    if (pread(spool->fd, bytes_reserve(buffer, parcel->size), parcel->size,
              (off_t)(parcel->place & ~PLACE_IN_FILE)) != (ssize_t)parcel->size)
        g_error("cannot read a temporary file back: %s", g_strerror(errno));
    buffer->size = parcel->size;
    return reader_of(buffer);
}

static Spool leaving_spool(void) {
    return spool_new(budget_post_bytes() / 8);
}

Post *post_new(size_t address_count) {
    Post *post = g_new(Post, 1);
    *post = (Post){.kept = spool_new(budget_post_bytes()),
                   .parcels = g_new0(GArray *, address_count),
                   .address_count = address_count,
                   .leaving = leaving_spool(),
                   .outbound = g_array_new(FALSE, FALSE, sizeof(Outbound))};
    g_mutex_init(&post->lock);
    return post;
}

void post_free(Post *post) {
    for (size_t i = 0; i < post->address_count; i++)
        g_clear_pointer(&post->parcels[i], g_array_unref);
    g_free((void *)post->parcels);
    spool_clear(&post->kept);
    spool_clear(&post->leaving);
    g_array_unref(post->outbound);
    g_mutex_clear(&post->lock);
    g_free(post);
}

static void keep(Post *post, size_t address, uint32_t sender, ByteReader content) {
    size_t size = (size_t)(content.end - content.at);
    Parcel parcel = {sender, (uint32_t)size, spool_put(&post->kept, content.at, size)};
    if (!post->parcels[address])
        post->parcels[address] = g_array_new(FALSE, FALSE, sizeof(Parcel));
    g_array_append_val(post->parcels[address], parcel);
}

void post_send(Post *post, guint member, size_t address, uint32_t sender, const Bytes *content) {
    g_assert(content->size > 0 && content->size <= MOST_PARCEL_BYTES);
    g_mutex_lock(&post->lock);
    if (team()->size == 1 || member == team()->own) {
        keep(post, address, sender, reader_of(content));
    } else {
        Parcel parcel = {sender, (uint32_t)content->size,
                         spool_put(&post->leaving, content->data, content->size)};
        g_array_append_vals(post->outbound, &(Outbound){parcel, address, member}, 1);
    }
    g_mutex_unlock(&post->lock);
}

/* Packs parcels from `*next` on. Each shipment begins by saying whether it is this member's last. */
static void pack(Post *post, guint *next, Bytes *shipments) {
    g_auto(Bytes) buffer = {0};
    for (guint member = 0; member < team()->size; member++) {
        shipments[member].size = 0;
        bytes_put_unsigned(&shipments[member], false);
    }
    for (size_t packed = 0; *next < post->outbound->len && packed < SHIPMENT_BYTES; ++*next) {
        const Outbound *outbound = &g_array_index(post->outbound, Outbound, *next);
        ByteReader content = spool_read(&post->leaving, &outbound->parcel, &buffer);
        bool is_for_all = outbound->member == EVERY_MEMBER;
        Bytes *end = is_for_all ? shipments + team()->size : &shipments[outbound->member + 1];
        for (Bytes *shipment = is_for_all ? shipments : end - 1; shipment < end; shipment++) {
            bytes_put_unsigned(shipment, outbound->address);
            bytes_put_unsigned(shipment, outbound->parcel.sender);
            bytes_put_sized(shipment, content.at, outbound->parcel.size);
            packed += outbound->parcel.size;
        }
    }
    for (guint member = 0; member < team()->size; member++)
        shipments[member].data[0] = *next == post->outbound->len;
}

/* Says whether it was its sender's last. */
static bool unpack(Post *post, ByteReader shipment) {
    bool is_last = read_unsigned(&shipment);
    while (shipment.at < shipment.end) {
        size_t address = read_at_most(&shipment, post->address_count - 1);
        uint32_t sender = (uint32_t)read_unsigned(&shipment);
        keep(post, address, sender, read_sized(&shipment));
    }
    return is_last;
}

void post_deliver(Post *post) {
    guint size = team()->size;
    if (size == 1)
        return;
    g_autofree Bytes *out = g_new0(Bytes, size);
    g_autofree Bytes *in = g_new0(Bytes, size);
    for (guint next = 0, done = 0; done < size;) {
        pack(post, &next, out);
        team()->exchange(out, in);
        done = 0;
        for (guint member = 0; member < size; member++)
            done += unpack(post, reader_of(&in[member]));
    }
    for (guint member = 0; member < size; member++) {
        bytes_clear(&out[member]);
        bytes_clear(&in[member]);
    }
    g_array_set_size(post->outbound, 0);
    spool_clear(&post->leaving);
    post->leaving = leaving_spool();
}

static int compare_senders(const void *a, const void *b) {
    uint32_t first = ((const Parcel *)a)->sender;
    uint32_t second = ((const Parcel *)b)->sender;
    return COMPARE(first, second);
}

/* GLib's sort is stable. */
void post_sort(Post *post) {
    for (size_t i = 0; i < post->address_count; i++) {
        if (post->parcels[i])
            g_array_sort(post->parcels[i], compare_senders);
    }
}

Parcels post_at(const Post *post, size_t address) {
    const GArray *parcels = post->parcels[address];
    if (!parcels)
        return (Parcels){0};
    const Parcel *first = &g_array_index(parcels, Parcel, 0);
    return (Parcels){first, first + parcels->len};
}

Parcels post_from(const Post *post, size_t address, uint32_t sender) {
    Parcels all = post_at(post, address);
    if (!all.first)
        return all;
    size_t count = (size_t)(all.end - all.first);
    return (Parcels){all.first + COUNT_EARLY(i, count, all.first[i].sender < sender),
                     all.first + COUNT_EARLY(i, count, all.first[i].sender <= sender)};
}

ByteReader post_open(const Post *post, const Parcel *parcel, Bytes *buffer) {
    return spool_read(&post->kept, parcel, buffer);
}
