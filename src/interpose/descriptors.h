/* What each of a process's descriptors stands for, asked of the kernel at its first use.
 *
 * Every wrapper that closes a descriptor forgets it, and so does every one that opens, in case the number was
 * closed unseen. Call these only on a thread that weft_ready accepted, which a vfork child never is.
 * Signal-safe.
 */
#ifndef WEFT_INTERPOSE_DESCRIPTORS_H
#define WEFT_INTERPOSE_DESCRIPTORS_H

#include "interpose/wrap.h"
#include "probe/port/linux/text.h"
#include "wire/io.h"

enum {
    MAX_PATH_BYTES = 960 /* what a control event has room for */
};

typedef struct DescriptorTraits {
    uint8_t kind; /* a WireObjectKind */
    bool appends;
    uint8_t clock; /* of a timer */
    bool gives_signals;
} DescriptorTraits;

typedef struct Descriptor {
    uint32_t object; /* 0 if it is not open */
    union {
        DescriptorTraits traits;
        uint32_t packed_traits;
    };
} Descriptor;

#pragma GCC visibility push(hidden)

/* Asks the kernel, whatever was known. */
Descriptor weft_resolve_descriptor(int fd, uint32_t site);

/* The same for one that has just been opened by this path, which may be null. */
Descriptor weft_resolve_opened(int fd, int directory, const char *path, uint32_t site);

void weft_set_descriptor(int fd, Descriptor descriptor);

/* Both ends are included. */
void weft_forget_descriptors(unsigned first, unsigned last);

/* Like weft_define_object, but gives the same id for the same description while it remembers it. */
uint32_t weft_named_object(WireObjectKind kind, uint32_t site, ObjectText text);

/* The object of a path that could not be opened. */
uint32_t weft_path_object(int directory, const char *path, uint32_t site);

/* 0 if the descriptor is not open. */
uint64_t weft_inode_identity(int fd);

#pragma GCC visibility pop

WIRE_INLINE uint64_t descriptor_key(int fd) {
    return (uint64_t)(unsigned)fd + 1;
}

/* What is known without asking the kernel. */
WIRE_INLINE Descriptor known_descriptor(int fd) {
    const WireSlot *slot = fd < 0 ? NULL : table_slot(&weft_state.process->descriptors, descriptor_key(fd));
    Descriptor known = {.object = slot ? slot_id(slot) : 0};
    if (known.object)
        known.packed_traits = __atomic_load_n(&slot->sequence, __ATOMIC_RELAXED);
    return known;
}

WIRE_INLINE Descriptor descriptor_of(int fd, uint32_t site) {
    Descriptor known = known_descriptor(fd);
    return WIRE_LIKELY(known.object) ? known : weft_resolve_descriptor(fd, site);
}

WIRE_INLINE uint32_t descriptor_object(int fd, uint32_t site) {
    return descriptor_of(fd, site).object;
}

/* This one may be called on any thread, and with the result of a call that failed. */
WIRE_INLINE void forget_descriptor(int fd) {
    if (fd >= 0 && weft_ready())
        weft_set_descriptor(fd, (Descriptor){0});
}

/* Records a call that made a descriptor without blocking. */
WIRE_INLINE int report_created(uint32_t site, int fd) {
    CALL_INSTANT(site, weft_resolve_descriptor(fd, site).object, 0, errno_result(fd));
    return fd;
}

/* Ends an OPEN. `path` is the one that was asked for. */
WIRE_INLINE void end_open(uint32_t site, int fd, int directory, const char *path) {
    if (fd >= 0)
        CALL_END(site, fd, 0, weft_resolve_opened(fd, directory, path, site).object);
    else
        CALL_END(site, errno_result(fd), 0, weft_path_object(directory, path, site));
}

/* The descriptor is forgotten first, since another thread may get its number before the call returns. */
WIRE_INLINE void begin_close(uint32_t site, int fd) {
    CALL_BEGIN(site, descriptor_object(fd, site), 0, fd);
    forget_descriptor(fd);
}

#endif
