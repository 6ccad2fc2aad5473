#include "probe/port/linux/sites.h"

#include "probe/port/linux/maps.h"
#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 255,
    MODULE_SIZE_UNIT = 64, /* a module's slot has its size in these as its sequence */
    MAX_BUILD_ID_BYTES = 32
};

static void add_build_id(Text *text, const char *notes, size_t size, size_t alignment) {
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + alignment - 1) & -alignment;
        at = (content + note->n_descsz + alignment - 1) & -alignment;
        if (at > size || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof ELF_NOTE_GNU)
            continue;
        for (size_t i = 0; i < note->n_descsz; i++) {
            unsigned char byte = (unsigned char)notes[content + i];
            text_add_number(text, byte >> 4, 16);
            text_add_number(text, byte & 15, 16);
        }
        return;
    }
}

/* The build id lets the collector tell the loaded file from one that has replaced it on disk. */
static void read_build_id(const struct dl_find_object *found, Text *text) {
    const Elf64_Ehdr *header = found->dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > 4096)
        return;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        const char *start = (const char *)(found->dlfo_link_map->l_addr + segments[i].p_vaddr);
        if (segments[i].p_type == PT_NOTE && start >= (const char *)header &&
            start + segments[i].p_memsz <= (const char *)found->dlfo_map_end)
            add_build_id(text, start, segments[i].p_memsz, segments[i].p_align == 8 ? 8 : 4);
    }
}

static void read_path(const struct dl_find_object *found, char *path, size_t size) {
    const char *name = found->dlfo_link_map->l_name;
    Mapping mapping;
    /* The program itself has no name here, and a relative one may date from another directory. */
    if (name[0] != '/' && weft_find_mapping((uintptr_t)found->dlfo_map_start, &mapping))
        name = mapping.path;
    Text text = text_start(path, size);
    text_add(&text, name);
}

bool weft_module_path(const void *address, char *path, size_t size, uint64_t *file_address) {
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    read_path(&found, path, size);
    *file_address = (uintptr_t)address - found.dlfo_link_map->l_addr;
    return true;
}

static __attribute__((noinline)) uint32_t define_module(const struct dl_find_object *found) {
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
    Text text = text_start(build_id, sizeof build_id);
    read_build_id(found, &text);
    char path[768];
    read_path(found, path, sizeof path);
    uint32_t id = __atomic_add_fetch(&weft_state.process->last_module, 1, __ATOMIC_RELAXED);
    return weft_control(CONTROL_MODULE, NUMBERS(id), TEXTS(build_id, path)) ? id : 0;
}

Place weft_place_of(const volatile void *address) {
    Place nowhere = {.address = (uintptr_t)address};
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return nowhere;
    WireSlot *slot =
        table_slot(&weft_state.process->sites, site_key(KEY_MODULE, (uintptr_t)found.dlfo_map_start));
    if (!slot)
        return nowhere;
    uint32_t module = slot_id(slot);
    if (!module) {
        size_t bytes = (size_t)((char *)found.dlfo_map_end - (char *)found.dlfo_map_start);
        __atomic_store_n(&slot->sequence, (uint32_t)(bytes / MODULE_SIZE_UNIT + 1), __ATOMIC_RELAXED);
        slot_publish(slot, module = define_module(&found));
    }
    return module ? (Place){module, (uintptr_t)address - found.dlfo_link_map->l_addr} : nowhere;
}

uint32_t weft_define_site(WireOp op, Place place, SiteText text) {
    uint32_t *last = &weft_state.process->last_site;
    if (__atomic_load_n(last, __ATOMIC_RELAXED) >= WIRE_MAX_SITES / 2)
        return 0;
    uint32_t id = __atomic_add_fetch(last, 1, __ATOMIC_RELAXED);
    bool written = weft_control(CONTROL_SITE, NUMBERS(id, op, place.module, place.address, text.line),
                                TEXTS(text.name, text.function, text.file));
    if (written)
        return id;
    /* Otherwise a long loss would use up the ids. */
    __atomic_compare_exchange_n(last, &id, id - 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return 0;
}

uint32_t weft_named_site(WireOp op, const char *name) {
    uint64_t hash = op;
    size_t length = 0;
    for (; length < MAX_NAME_BYTES && name[length]; length++)
        hash = (hash ^ (unsigned char)name[length]) * UINT64_C(0x100000001b3) + (hash >> 47);
    /* Only the tag's low bits are fixed, which leaves 61 bits of the hash. */
    uint64_t key = (hash & ~site_key(7, 0)) | site_key(KEY_NAME, 0);
    WireSlot *slot = table_slot(&weft_state.process->sites, key);
    uint32_t id = slot ? slot_id(slot) : 0;
    if (slot && !id) {
        char copy[MAX_NAME_BYTES + 1];
        memcpy(copy, name, length);
        copy[length] = 0;
        slot_publish(slot, id = weft_define_site(op, (Place){0}, (SiteText){.name = copy}));
    }
    return id ? id : SITE_LOST;
}

static void forget_if_within(WireSlot *slot, void *range) {
    const uintptr_t *bounds = range;
    if (slot->key >= bounds[0] && slot->key < bounds[1])
        slot_publish(slot, 0);
}

static void forget_if_unloaded(WireSlot *slot, void *context) {
    (void)context;
    unsigned tag = slot->key >> KEY_TAG_SHIFT & 7;
    uintptr_t address = site_key(0, slot->key);
    struct dl_find_object found;
    if (tag == KEY_THREAD || tag == KEY_NAME || !slot_id(slot) ||
        _dl_find_object((void *)address, &found) == 0)
        return;
    slot_publish(slot, 0);
    if (tag == KEY_MODULE)
        weft_table_each(&weft_state.process->objects, forget_if_within,
                        (uintptr_t[]){address, address + (uintptr_t)slot->sequence * MODULE_SIZE_UNIT});
}

void weft_forget_unloaded(void) {
    weft_table_each(&weft_state.process->sites, forget_if_unloaded, NULL);
}
