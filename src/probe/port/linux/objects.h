/* Gives locks and other objects their ids and sequence numbers.
 *
 * An id is unique in the whole recording. An object in memory that processes share has one id in all of
 * them, wherever each maps it. Call these only on a thread that weft_ready accepted. Signal-safe.
 */
#ifndef WEFT_PROBE_OBJECTS_H
#define WEFT_PROBE_OBJECTS_H

#include "probe/port/linux/sites.h"

typedef struct ObjectText {
    const char *name;
    uint64_t identity; /* what the object is to the kernel, where several ids can stand for one thing */
    uint64_t peer;     /* the identity that receives what is written to it */
} ObjectText;

#pragma GCC visibility push(hidden)

/* Describes an object that has no address, such as a file, and returns its id. */
uint32_t weft_define_object(WireObjectKind kind, uint32_t site, ObjectText text);

/* The slot of the object at an address, described if it is new. Never null: past the tables' limits it is a
 * slot whose id is 0. `may_be_shared` says that other processes may use the object. */
WireSlot *weft_find_object(const volatile void *address, WireObjectKind kind, uint32_t site,
                           bool may_be_shared);

/* The id of the object at an address, before its kind is known: its first use describes it. */
uint32_t weft_object_id_to_name(const volatile void *address);

/* Makes the next use of the address a new object. */
void weft_forget_object(const volatile void *address, bool may_be_shared);

/* To call when memory is unmapped. Needs no weft_ready. */
void weft_forget_mappings(void);

#pragma GCC visibility pop

/* Set in the id of an object that has a name and has not been used yet. */
#define OBJECT_UNDESCRIBED (UINT32_C(1) << 31)

WIRE_INLINE bool object_is_described(const WireSlot *slot) {
    return slot && (int32_t)slot_id(slot) > 0;
}

WIRE_INLINE WireSlot *weft_object(const volatile void *address, WireObjectKind kind, uint32_t site,
                                  bool may_be_shared) {
    WireSlot *slot = may_be_shared ? NULL : table_peek(&weft_state.process->objects, (uintptr_t)address);
    return WIRE_LIKELY(object_is_described(slot)) ? slot
                                                  : weft_find_object(address, kind, site, may_be_shared);
}

/* The next sequence number. Zero is skipped, since it stands for none. */
WIRE_INLINE uint32_t object_next(WireSlot *slot) {
    uint32_t sequence = __atomic_add_fetch(&slot->sequence, 1, __ATOMIC_RELAXED);
    return sequence ? sequence : 1;
}

/* The same for a caller that holds the object exclusively, and so needs no atomic increment. */
WIRE_INLINE uint32_t object_next_held(WireSlot *slot) {
    uint32_t sequence = __atomic_load_n(&slot->sequence, __ATOMIC_RELAXED) + 1;
    __atomic_store_n(&slot->sequence, sequence, __ATOMIC_RELAXED);
    return sequence ? sequence : 1;
}

#endif
