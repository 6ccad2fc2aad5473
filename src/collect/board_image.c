#include "collect/board_image.h"

#include "collect/demangle.h"
#include "model/error.h"
#include "model/idmap.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROBE_SYMBOL "weft_site_id_"

enum {
    DEEPEST_SCOPE = 256
};

typedef struct Section {
    size_t index;
    const char *bytes;
    size_t size;
} Section;

typedef struct LinkedSymbols {
    GElf_Sym code_start;
    GElf_Sym code_size;
    GElf_Sym cores;
    bool has_stray_probe;
} LinkedSymbols;

struct BoardImage {
    char *path;
    Elf *elf;
    Dwarf *dwarf;
    Symbols *symbols;
    uint32_t id;
    size_t buffer_bytes;
    Section ids;
    Section sites;
    IdMap variables; /* by address; libdw would round those of an Arm image down to even ones */
    IdMap functions; /* by the address of a probe's pointer */
};

void board_image_free(BoardImage *image) {
    idmap_clear(&image->functions);
    idmap_clear(&image->variables);
    symbols_free(image->symbols);
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    g_free(image->path);
    g_free(image);
}

static Section section_of(Elf_Scn *section) {
    Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? (Section){elf_ndxscn(section), data->d_buf, data->d_size} : (Section){0};
}

static Section find_section(Elf *elf, const char *name) {
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; elf_getshdrstrndx(elf, &names) == 0 && (at = elf_nextscn(elf, at));) {
        if (gelf_getshdr(at, &header) && g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
            return section_of(at);
    }
    return (Section){0};
}

static LinkedSymbols find_symbols(BoardImage *image) {
    LinkedSymbols found = {0};
    Elf_Scn *table = elf_getscn(image->elf, find_section(image->elf, ".symtab").index);
    GElf_Shdr header;
    Elf_Data *data = gelf_getshdr(table, &header) ? elf_getdata(table, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name) ?: "";
        if (g_str_equal(name, "weft_code_start"))
            found.code_start = symbol;
        else if (g_str_equal(name, "weft_code_size"))
            found.code_size = symbol;
        else if (g_str_equal(name, "weft_cores"))
            found.cores = symbol;
        else if (strstr(name, PROBE_SYMBOL) && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
            found.has_stray_probe |= symbol.st_shndx != image->ids.index;
        else if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != image->sites.index)
            idmap_set_pointer(&image->variables, (uint32_t)symbol.st_value, name);
    }
    return found;
}

static bool sum_code(BoardImage *image, uint64_t start, uint64_t size) {
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at));) {
        Section code = section_of(at);
        if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_ALLOC) || size == 0 || size > code.size ||
            start - header.sh_addr > code.size - size)
            continue;
        g_autofree uint32_t *words = g_memdup2(code.bytes + (start - header.sh_addr), size);
        image->id = weft_wire_sum(WEFT_WIRE_FIRST_SUM, words, (uint32_t)(size / 4));
        return true;
    }
    return false;
}

static void note_probe(BoardImage *image, Dwarf_Die *variable, const char *function) {
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (g_strcmp0(dwarf_diename(variable), PROBE_SYMBOL) != 0 ||
        dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &ops, &count) != 0 || count != 1)
        return;
    Dwarf_Addr address = ops->number;
    Dwarf_Attribute indexed;
    if (ops->atom == DW_OP_addr ||
        (dwarf_getlocation_attr(&attribute, ops, &indexed) == 0 && dwarf_formaddr(&indexed, &address) == 0))
        idmap_set_pointer(&image->functions, address, function);
}

/* C has no literal for a function's name, so a probe's is that of the scope in which its pointer is declared.
 */
static void find_functions(BoardImage *image, Dwarf_Die *parent, const char *function, int depth) {
    Dwarf_Die die;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable && function)
            note_probe(image, &die, function);
        else
            find_functions(image, &die, tag == DW_TAG_subprogram ? dwarf_diename(&die) : function, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* All of it is read now, since the next build may replace the file while the board still runs. */
static gboolean read_file(BoardImage *image, GError **error) {
    struct stat status;
    int fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, "cannot read %s: %s", image->path, g_strerror(errno));
    elf_version(EV_CURRENT);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (image->elf = elf_begin(fd, ELF_C_READ, NULL)))
        elf_cntl(image->elf, ELF_C_FDREAD);
    close(fd);
    GElf_Ehdr header;
    if (!image->elf || !gelf_getehdr(image->elf, &header))
        return fail(error, "%s is no ELF file; --elf takes what the linker wrote, not a .bin or .hex",
                    image->path);
    if (header.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error, "%s is for a big-endian processor, which Weft cannot trace", image->path);
    return TRUE;
}

static gboolean load(BoardImage *image, GError **error) {
    if (!read_file(image, error))
        return FALSE;
    image->ids = find_section(image->elf, ".weft.ids");
    image->sites = find_section(image->elf, ".weft.sites");
    LinkedSymbols symbols = find_symbols(image);
    image->buffer_bytes = symbols.cores.st_size;
    if (image->buffer_bytes == 0)
        return fail(error, "%s has no symbol of Weft's recorder: it is stripped, or was built without",
                    image->path);
    if (symbols.has_stray_probe)
        return fail(error,
                    "%s has probes outside the section .weft.ids; compile with -fdata-sections, and give the "
                    "linker -T weft.ld before its other script",
                    image->path);
    if (!sum_code(image, symbols.code_start.st_value, symbols.code_size.st_value))
        return fail(error, "no section of %s holds all from weft_code_start to weft_code_size", image->path);
    symbols_open(image->symbols, &(ModuleFile){image->path, ""});
    image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         image->dwarf && dwarf_get_units(image->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        find_functions(image, &unit, NULL, 0);
    return TRUE;
}

BoardImage *board_image_open(const char *path, GError **error) {
    BoardImage *image = g_new(BoardImage, 1);
    *image = (BoardImage){g_strdup(path), .symbols = symbols_new()};
    if (load(image, error))
        return image;
    board_image_free(image);
    return NULL;
}

const char *board_image_path(const BoardImage *image) {
    return image->path;
}

uint32_t board_image_id(const BoardImage *image) {
    return image->id;
}

size_t board_image_buffer_bytes(const BoardImage *image) {
    return image->buffer_bytes;
}

/* Null unless a NUL ends the text inside the section. */
static const char *text_at(const Section *section, size_t offset) {
    return offset < section->size && memchr(section->bytes + offset, 0, section->size - offset)
               ? section->bytes + offset
               : NULL;
}

bool board_image_probe(const BoardImage *image, uint32_t type, BoardProbe *probe) {
    size_t address = WEFT_WIRE_CODE(type, 0);
    uint32_t offset = 0;
    if (address + sizeof offset <= image->ids.size)
        memcpy(&offset, image->ids.bytes + address, sizeof offset);
    size_t text = (size_t)offset + sizeof probe->head;
    if (offset == 0 || !(probe->name = text_at(&image->sites, text)) ||
        !(probe->file = text_at(&image->sites, text + strlen(probe->name) + 1)))
        return false;
    memcpy(&probe->head, image->sites.bytes + offset, sizeof probe->head);
    probe->function = idmap_get_pointer(&image->functions, address);
    return probe->head.probe < WEFT_WIRE_PROBE_COUNT;
}

char *board_image_variable(BoardImage *image, uint32_t address) {
    const char *name = idmap_get_pointer(&image->variables, address);
    if (name && g_str_has_prefix(name, "_Z"))
        return symbols_name(image->symbols, &(ModuleFile){image->path, ""}, address, NULL);
    return name ? symbol_without_number(name) : NULL;
}

/* The lowest bit only says that the code is Thumb. */
SourcePlace board_image_call(BoardImage *image, uint32_t return_address) {
    return symbols_place(image->symbols, &(ModuleFile){image->path, ""}, (return_address & ~1U) - 1, OP_LOCK);
}
