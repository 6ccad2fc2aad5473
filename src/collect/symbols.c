#include "collect/symbols.h"

#include "collect/demangle.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_OPEN_MODULES = 96,
    MOST_SCOPES = 64
};

/* A stretch of addresses: a symbol's, or part of a compilation unit's. */
typedef struct Range {
    uint64_t start;
    uint64_t end;
    const char *name;
    Dwarf_Off unit;
} Range;

typedef struct Module {
    char *key;
    Dwfl *session;
    Dwfl_Module *elf; /* null if the file is missing, or is not the one that was loaded */
    GArray *symbols;  /* of Range; made when first needed, like `units` */
    GArray *units;
    enum {
        FORTRAN_UNKNOWN,
        FORTRAN_ABSENT,
        FORTRAN_PRESENT
    } fortran;
    GList use;
} Module;

struct Symbols {
    GHashTable *modules;
    GQueue by_use;
};

static void module_free(void *data) {
    Module *module = data;
    dwfl_end(module->session);
    g_clear_pointer(&module->symbols, g_array_unref);
    g_clear_pointer(&module->units, g_array_unref);
    g_free(module->key);
    g_free(module);
}

Symbols *symbols_new(void) {
    Symbols *symbols = g_new0(Symbols, 1);
    symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, module_free);
    return symbols;
}

void symbols_free(Symbols *symbols) {
    g_hash_table_unref(symbols->modules);
    g_free(symbols);
}

static gboolean has_build_id(Dwfl_Module *elf, const char *expected) {
    const unsigned char *bits = NULL;
    GElf_Addr address;
    int length = dwfl_module_build_id(elf, &bits, &address);
    g_autofree char *found = build_id_text(bits, length);
    return g_str_has_prefix(found, expected);
}

/* Whether a file of debug information is in one of the places where libdw looks for it by name. */
static gboolean link_leads_somewhere(const char *path, const char *link) {
    g_autofree char *real_path = realpath(path, NULL);
    const char *paths[] = {path, real_path ?: path};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *folder = g_path_get_dirname(paths[i]);
        g_autofree char *beside = g_build_filename(folder, link, NULL);
        g_autofree char *hidden = g_build_filename(folder, ".debug", link, NULL);
        g_autofree char *installed = g_build_filename("/usr/lib/debug", folder, link, NULL);
        if (access(beside, R_OK) == 0 || access(hidden, R_OK) == 0 || access(installed, R_OK) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Where libdw's own search finds nothing, it loads a client for the network, at 5 ms or more. */
static int find_debug_file(Dwfl_Module *elf, void **data, const char *name, Dwarf_Addr base, const char *path,
                           const char *link, GElf_Word checksum, char **found) {
    g_autofree char *file = g_path_get_basename(name);
    g_autofree char *usual_link = g_strconcat(file, ".debug", NULL);
    return (link_leads_somewhere(name, link ?: usual_link)
                ? dwfl_standard_find_debuginfo
                : dwfl_build_id_find_debuginfo)(elf, data, name, base, path, link, checksum, found);
}

static void open_elf(Module *module, const ModuleFile *file) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    struct stat status;
    /* The path comes from the traced program, and opening a device or a FIFO could do anything. */
    int fd = stat(file->path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(file->path, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return;
    module->session = dwfl_begin(&callbacks);
    module->elf = dwfl_report_elf(module->session, file->path, file->path, fd, 0, true);
    dwfl_report_end(module->session, NULL, NULL);
    GElf_Addr bias;
    if (!module->elf)
        close(fd);
    else if (!dwfl_module_getelf(module->elf, &bias) || !has_build_id(module->elf, file->build_id))
        module->elf = NULL;
}

static Module *module_for(Symbols *symbols, const ModuleFile *file) {
    g_autofree char *key = g_strconcat(file->build_id, ":", file->path, NULL);
    Module *module = g_hash_table_lookup(symbols->modules, key);
    if (module) {
        g_queue_unlink(&symbols->by_use, &module->use);
    } else {
        if (symbols->by_use.length == MOST_OPEN_MODULES)
            g_hash_table_remove(symbols->modules,
                                ((Module *)g_queue_pop_tail_link(&symbols->by_use)->data)->key);
        module = g_new(Module, 1);
        *module = (Module){.key = g_steal_pointer(&key), .use = {.data = module}};
        open_elf(module, file);
        g_hash_table_insert(symbols->modules, module->key, module);
    }
    g_queue_push_head_link(&symbols->by_use, &module->use);
    return module;
}

void symbols_open(Symbols *symbols, const ModuleFile *module) {
    module_for(symbols, module);
}

/* Of several names for one address the last is found, so the plainest sorts last. */
static int compare_ranges(const void *a, const void *b) {
    const Range *first = a;
    const Range *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return first->name ? (int)strspn(second->name, "_") - (int)strspn(first->name, "_") : 0;
}

static const Range *find_range(const GArray *ranges, uint64_t address) {
    guint after = 0;
    for (guint high = ranges->len; after < high;) {
        guint middle = after + (high - after) / 2;
        if (g_array_index(ranges, Range, middle).start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    const Range *range = after > 0 ? &g_array_index(ranges, Range, after - 1) : NULL;
    return range && address < range->end ? range : NULL;
}

/* libdw searches its symbols one by one, which is too slow for a large program. */
static GArray *index_symbols(Dwfl_Module *elf) {
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    for (int i = dwfl_module_getsymtab(elf); i-- > 0;) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(elf, i, &symbol, &address, &section, NULL, NULL);
        /* libdw gives section -1 to a symbol that is not loaded, whose address may be that of any other. */
        if (name && symbol.st_name && section != SHN_UNDEF && section != (GElf_Word)-1 &&
            symbol.st_size > 0 && GELF_ST_TYPE(symbol.st_info) != STT_TLS)
            g_array_append_vals(ranges,
                                &(Range){.start = address, .end = address + symbol.st_size, .name = name}, 1);
    }
    g_array_sort(ranges, compare_ranges);
    return ranges;
}

/* libdw relies on .debug_aranges, which clang does not write. */
static GArray *index_units(Dwarf *dwarf) {
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base;
        Range range = {.unit = dwarf_dieoffset(&unit)};
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &range.start, &range.end)) > 0;) {
            if (range.start != 0)
                g_array_append_val(ranges, range);
        }
    }
    g_array_sort(ranges, compare_ranges);
    return ranges;
}

/* This reads the name of every symbol, which nothing else has to. */
static gboolean has_fortran(Module *module) {
    if (module->fortran == FORTRAN_UNKNOWN) {
        module->fortran = FORTRAN_ABSENT;
        for (int i = dwfl_module_getsymtab(module->elf); i-- > 0;) {
            const char *name = dwfl_module_getsym(module->elf, i, &(GElf_Sym){0}, NULL);
            if (name && symbol_shows_fortran(name))
                module->fortran = FORTRAN_PRESENT;
        }
    }
    return module->fortran == FORTRAN_PRESENT;
}

char *symbols_name(Symbols *symbols, const ModuleFile *file, uint64_t address, uint64_t *offset) {
    Module *module = module_for(symbols, file);
    if (!module->elf)
        return NULL;
    if (!module->symbols)
        module->symbols = index_symbols(module->elf);
    const Range *symbol = find_range(module->symbols, address);
    if (symbol && offset)
        *offset = address - symbol->start;
    return symbol ? demangle(symbol->name, symbol_may_be_fortran(symbol->name) && has_fortran(module)) : NULL;
}

/* Appends the functions around an address, inlined ones too, from the outermost. */
static size_t find_scopes(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *scopes, size_t count,
                          int nesting) {
    Dwarf_Die die;
    if (count == MOST_SCOPES || nesting == 4 * MOST_SCOPES || dwarf_child(parent, &die) != 0)
        return count;
    do {
        int tag = dwarf_tag(&die);
        gboolean is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, address) > 0) {
            scopes[count] = die;
            return find_scopes(&die, address, scopes, count + is_function, nesting + 1);
        }
        /* A lambda's code is described inside its class, inside the function that holds it. */
        gboolean may_hold_code = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                 tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                                 tag == DW_TAG_lexical_block ||
                                 (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration));
        size_t found = count == 0 && may_hold_code ? find_scopes(&die, address, scopes, 0, nesting + 1) : 0;
        if (found > 0)
            return found;
    } while (dwarf_siblingof(&die, &die) == 0);
    return count;
}

static gboolean is_system_header(const char *file) {
    return g_str_has_prefix(file, "/usr/include/") || strstr(file, "/include/c++/") ||
           g_str_has_prefix(file, "/rustc/") || strstr(file, "/parking_lot-") || strstr(file, "/lock_api-") ||
           strstr(file, "/absl/synchronization/");
}

static gboolean move_to_call(Dwarf_Die *unit, Dwarf_Die *inlined, const char **file, int *line) {
    Dwarf_Attribute attribute;
    Dwarf_Word file_index;
    Dwarf_Word call_line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file_index) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &call_line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0 || !dwarf_filesrc(files, file_index, NULL, NULL))
        return FALSE;
    *file = dwarf_filesrc(files, file_index, NULL, NULL);
    *line = (int)call_line;
    return TRUE;
}

static gboolean is_fortran(Dwarf_Die *unit) {
    int language = dwarf_srclang(unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

static void name_scope(Dwarf_Die *scope, gboolean in_fortran, SourcePlace *place) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
    /* Nothing here can read Rust's newer mangling. */
    if (name && g_str_has_prefix(name, "_R"))
        name = dwarf_diename(scope);
    /* The symbol of a Fortran program does not hold its name. */
    if (name && dwarf_hasattr_integrate(scope, DW_AT_main_subprogram))
        name = dwarf_diename(scope);
    /* Without a linkage name, only the symbol has the class and namespace of a C++ function. */
    if (!name &&
        (dwarf_tag(scope) == DW_TAG_inlined_subroutine || !place->function || !strchr(place->function, '(')))
        name = dwarf_diename(scope);
    if (!name)
        return;
    g_free(place->function);
    place->function = demangle(name, in_fortran);
}

/* libdw takes file 0 for none, but in DWARF 5 it is the unit's own. */
static const char *declared_file(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    return dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) == 0 &&
                   dwarf_diecu(function, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0
               ? dwarf_filesrc(files, index, NULL, NULL)
               : NULL;
}

/* Older versions of clang do not say which function they took OpenMP code from. It is the last to begin
 * before that code in its file. */
static void find_parent(Dwarf_Die *scope, const char *file, int line, Dwarf_Die *parent, int *parent_line,
                        int nesting) {
    Dwarf_Die die;
    if (nesting == MOST_SCOPES || dwarf_child(scope, &die) != 0)
        return;
    do {
        int own_line;
        if (dwarf_tag(&die) == DW_TAG_namespace)
            find_parent(&die, file, line, parent, parent_line, nesting + 1);
        if (dwarf_tag(&die) == DW_TAG_subprogram && dwarf_decl_line(&die, &own_line) == 0 &&
            own_line <= line && own_line > *parent_line && dwarf_diename(&die) &&
            dwarf_diename(&die)[0] != '.' && g_strcmp0(declared_file(&die), file) == 0) {
            *parent = die;
            *parent_line = own_line;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Its lines help nobody, and unpacking its debug information would cost every recording tens of milliseconds.
 */
static gboolean is_c_library(const char *path) {
    return strstr(path, "/libc.so.") || strstr(path, "/ld-linux");
}

SourcePlace symbols_place(Symbols *symbols, const ModuleFile *file, uint64_t address, WireOp op) {
    SourcePlace place = {.function = symbols_name(symbols, file, address, NULL)};
    Module *module = module_for(symbols, file);
    Dwarf_Addr bias;
    Dwarf *dwarf = module->elf && !is_c_library(file->path) ? dwfl_module_getdwarf(module->elf, &bias) : NULL;
    if (!dwarf)
        return place;
    if (!module->units)
        module->units = index_units(dwarf);
    const Range *range = find_range(module->units, address -= bias);
    Dwarf_Die unit;
    Dwarf_Line *row =
        range && dwarf_offdie(dwarf, range->unit, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
    const char *source = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    if (!source)
        return place;
    dwarf_lineno(row, &place.line);

    Dwarf_Die scopes[MOST_SCOPES];
    gboolean in_fortran = is_fortran(&unit);
    size_t count = op != OP_FUNCTION || in_fortran ? find_scopes(&unit, address, scopes, 0, 0) : 0;
    if (op == OP_FUNCTION)
        count = MIN(count, 1);
    while (count > 1 && (op == OP_SAMPLE || is_system_header(source)) &&
           move_to_call(&unit, &scopes[count - 1], &source, &place.line))
        count--;
    if (count > 0)
        name_scope(&scopes[count - 1], in_fortran, &place);
    Dwarf_Die parent;
    int parent_line = 0;
    if (g_strcmp0(place.function, OUTLINED_CODE) == 0)
        find_parent(&unit, source, place.line, &parent, &parent_line, 0);
    if (parent_line > 0)
        name_scope(&parent, in_fortran, &place);
    place.file = g_strdup(source);
    return place;
}

char *name_with_place(const char *name, const SourcePlace *place, const ModuleFile *module,
                      uint64_t address) {
    if (!g_str_has_suffix(name, " at "))
        return NULL;
    g_autofree char *file = g_path_get_basename(place->file ? place->file : module->path);
    return place->file ? g_strdup_printf("%s%s:%d", name, file, place->line)
                       : g_strdup_printf("%s%s+0x%" G_GINT64_MODIFIER "x", name, file, address);
}

void source_place_clear(SourcePlace *place) {
    g_free(place->function);
    g_free(place->file);
}
