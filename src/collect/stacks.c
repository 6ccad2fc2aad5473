#include "collect/stacks.h"

#include "model/idmap.h"
#include "model/scheduler.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_MAPPINGS = 4096,
    MOST_FILES = 1 << 16,
    MOST_SITES = 1 << 17, /* past this, a new address is known only by its file */
    MOST_SEGMENTS = 4
};

typedef struct CodeFile {
    char *path;
    uint64_t inode;
    bool looked_at;
    const ModuleFile *module; /* null if it could not be read */
    GElf_Phdr *segments;      /* the executable ones */
    int segment_count;
    IdMap sites; /* by offset in the file */
} CodeFile;

typedef struct Mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    CodeFile *file;
} Mapping;

struct Stacks {
    Catalog *catalog;
    GHashTable *files; /* a set of CodeFile */
    uint32_t site_count;
};

static guint hash_file(const void *file) {
    return g_str_hash(((const CodeFile *)file)->path) ^ (guint)((const CodeFile *)file)->inode;
}

static gboolean same_file(const void *a, const void *b) {
    const CodeFile *first = a;
    const CodeFile *second = b;
    return first->inode == second->inode && g_str_equal(first->path, second->path);
}

static void free_file(void *data) {
    CodeFile *file = data;
    idmap_clear(&file->sites);
    g_free(file->segments);
    g_free(file->path);
    g_free(file);
}

Stacks *stacks_new(Catalog *catalog) {
    elf_version(EV_CURRENT);
    Stacks *stacks = g_new(Stacks, 1);
    *stacks =
        (Stacks){.catalog = catalog, .files = g_hash_table_new_full(hash_file, same_file, free_file, NULL)};
    return stacks;
}

void stacks_free(Stacks *stacks) {
    g_hash_table_unref(stacks->files);
    g_free(stacks);
}

static CodeFile *file_for(Stacks *stacks, const MappedCode *code) {
    CodeFile key = {.path = (char *)code->path, .inode = code->inode};
    CodeFile *file = g_hash_table_lookup(stacks->files, &key);
    if (file || g_hash_table_size(stacks->files) == MOST_FILES)
        return file;
    key.path = g_strdup(code->path);
    file = g_memdup2(&key, sizeof key);
    g_hash_table_add(stacks->files, file);
    return file;
}

void stacks_map(Stacks *stacks, GArray **mappings, const MappedCode *code) {
    if (!*mappings)
        *mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
    Mapping added = {code->start, code->start + code->size, code->file_offset, file_for(stacks, code)};
    /* The kernel reports no unmapping, so a mapping stays until others cover it. */
    for (guint i = (*mappings)->len; i-- > 0;) {
        const Mapping *old = &g_array_index(*mappings, Mapping, i);
        if (old->start >= added.start && old->end <= added.end)
            g_array_remove_index(*mappings, i);
    }
    /* The oldest are the program and its libraries, which matter most. */
    if ((*mappings)->len == MOST_MAPPINGS)
        g_array_remove_index(*mappings, MOST_MAPPINGS / 2);
    g_array_append_val(*mappings, added);
}

static void read_elf(Stacks *stacks, CodeFile *file, Elf *elf) {
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    file->segments = g_new(GElf_Phdr, MOST_SEGMENTS);
    for (size_t i = 0; i < count && file->segment_count < MOST_SEGMENTS; i++) {
        const GElf_Phdr *segment = gelf_getphdr(elf, (int)i, &file->segments[file->segment_count]);
        file->segment_count += segment && segment->p_type == PT_LOAD && segment->p_flags & PF_X;
    }
    const void *bits = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bits);
    g_autofree char *build_id = build_id_text(bits, length);
    file->module = catalog_module(stacks->catalog, file->path, build_id);
}

/* Another file may have that path by now, or in this mount namespace. An overlay changes an inode's high
 * bits.
 */
static void look_at(Stacks *stacks, CodeFile *file) {
    file->looked_at = true;
    struct stat status;
    if (file->path[0] != '/' || stat(file->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint32_t)status.st_ino != (uint32_t)file->inode)
        return;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        read_elf(stacks, file, elf);
    elf_end(elf);
    close(fd);
}

static uint32_t sample_site(Stacks *stacks, const char *name, const ModuleFile *module, uint64_t address) {
    return catalog_site(
        stacks->catalog,
        (Site){.op = OP_SAMPLE, .name = name, .function = "", .file = "", .address = (int64_t)address},
        module);
}

static uint32_t site_of_whole_file(Stacks *stacks, const CodeFile *file) {
    return sample_site(stacks,
                       g_str_equal(file->path, "//anon")   ? GENERATED_CODE
                       : g_str_equal(file->path, "[vdso]") ? "vdso"
                                                           : file->path,
                       NULL, 0);
}

static uint32_t site_in_file(Stacks *stacks, CodeFile *file, uint64_t offset) {
    uint32_t site = (uint32_t)idmap_get(&file->sites, offset);
    if (site)
        return site;
    if (!file->looked_at)
        look_at(stacks, file);
    for (int i = 0; i < file->segment_count && stacks->site_count < MOST_SITES; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        if (offset - segment->p_offset >= segment->p_filesz)
            continue;
        stacks->site_count++;
        site = sample_site(stacks, "", file->module, offset - segment->p_offset + segment->p_vaddr);
        *idmap_at(&file->sites, offset) = site;
        return site;
    }
    return site_of_whole_file(stacks, file);
}

/* Returns 0 for an address that holds no known code. */
static uint32_t site_at(Stacks *stacks, const GArray *mappings, uint64_t address) {
    for (guint i = mappings ? mappings->len : 0; i-- > 0;) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        if (address >= mapping->start && address < mapping->end)
            return mapping->file
                       ? site_in_file(stacks, mapping->file, address - mapping->start + mapping->file_offset)
                       : 0;
    }
    return 0;
}

uint32_t stacks_resolve(Stacks *stacks, const GArray *mappings, const uint64_t *chain, size_t count,
                        uint64_t *sites, uint32_t most) {
    uint32_t found = 0;
    for (size_t i = 0; i < count && found < most; i++) {
        if (chain[i] >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        /* A return address lies just past its call. Without frame pointers the chain soon leaves the code. */
        sites[found] = site_at(stacks, mappings, chain[i] - (found > 0));
        if (sites[found] == 0)
            break;
        found++;
    }
    if (found == 0)
        sites[found++] = sample_site(stacks, "unknown", NULL, 0);
    return found;
}
