#include "interpose/helpers.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MOST_MODULES = 512,
    BEING_FILLED = 1, /* in place of a module's start */
    BYTES_A_MARK = 4,
    MARKS_A_BYTE = 4,
    MAX_IDENTIFIER_BYTES = 48
};

/* A loaded file. It outlives a fork, so that children need not read the symbols again. */
typedef struct Module {
    uintptr_t start; /* 0 if the entry is free */
    size_t bytes;
    uint8_t *bits; /* two for each mark, a Helper; null if there is none */
    bool has_symbols;
    uint8_t runtimes; /* a set of Runtime */
} Module;

static Module modules[MOST_MODULES];

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool has_any(const char *text, const char *const *words) {
    while (*words && !strstr(text, *words))
        words++;
    return *words != NULL;
}

static bool skip(const char **at, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = strncmp(*at, prefix, length) == 0;
    *at += found ? length : 0;
    return found;
}

/* A function that may have the program's own code inlined into it, such as a thread's body, is no helper. */
static bool is_cpp_helper(const char *at) {
    at += strspn(at, "NKL");
    bool in_std = skip(&at, "St");
    while (skip(&at, "L") || skip(&at, "3__1") || skip(&at, "3_V2") || skip(&at, "8__detail")) {
    }
    size_t length = 0;
    for (; *at >= '0' && *at <= '9' && length < MAX_IDENTIFIER_BYTES; at++)
        length = 10 * length + (size_t)(*at - '0');
    if (!in_std)
        return skip(&at, "__gthread_");
    char identifier[MAX_IDENTIFIER_BYTES];
    Text text = text_start(identifier, length < sizeof identifier ? length + 1 : sizeof identifier);
    text_add(&text, at);
    return has_any(identifier, WORDS("mutex", "lock", "cond", "atomic", "semaphore", "latch", "barrier",
                                     "wait", "notify", "thread", "future")) &&
           !has_any(at, WORDS("tate_impl", "_Invoker", "_Task_", "_Deferred", "__thread_proxy"));
}

/* `at` follows the name of the crate std. */
static bool is_rust_helper(const char *at) {
    return (skip(&at, "3sys") || skip(&at, "4sync") || skip(&at, "6thread")) &&
           has_any(at, WORDS("futex", "mutex", "rwlock", "condvar", "barrier", "mpmc", "mpsc", "park", "join",
                             "sleep")) &&
           !has_any(at, WORDS("once", "backtrace", "spawn", "scope"));
}

static bool is_other_helper(const char *name) {
    if (skip(&name, "_ZN4absl") || skip(&name, "_ZNK4absl"))
        return has_any(name, WORDS("Mutex", "7CondVar", "24synchronization_internal", "12Notification",
                                   "15BlockingCounter", "7Barrier")) &&
               !has_any(name, WORDS("functional_internal", "any_invocable"));
    return skip(&name, "AbslInternalPerThreadSem") || skip(&name, "_ZN11parking_lot") ||
           skip(&name, "_ZN16parking_lot_core");
}

static bool is_standard_helper(const char *name) {
    if (skip(&name, "_R")) {
        /* The first crate in the name is the function's own, and its hash ends in an underscore. */
        const char *crate = strstr(name, "Cs");
        crate = crate ? strchr(crate, '_') : NULL;
        return crate && skip(&crate, "_3std") && is_rust_helper(crate);
    }
    return skip(&name, "_ZN3std") ? is_rust_helper(name) : skip(&name, "_Z") && is_cpp_helper(name);
}

static Helper helper_named(const char *name) {
    if (!is_standard_helper(name) && !is_other_helper(name))
        return HELPER_NONE;
    return has_any(name, WORDS("read_contended", "write_contended", "LockSlowLoop", "9lock_slow",
                               "16lock_shared_slow", "19lock_exclusive_slow", "wait_for_readers"))
               ? HELPER_OF_LOCK
               : HELPER_ANY;
}

static unsigned runtime_named(const char *name) {
    if (strcmp(name, "gomp_team_start") == 0 || strcmp(name, "__kmp_fork_call") == 0)
        return RUNTIME_OPENMP;
    return strcmp(name, "PMPI_Init") == 0 ? RUNTIME_MPI : 0;
}

static size_t bitmap_bytes(const Module *module) {
    return module->bytes / BYTES_A_MARK / MARKS_A_BYTE + 1;
}

static uint8_t *mark(const Module *module, uint8_t *bits, uintptr_t offset, size_t bytes, Helper helper) {
    if (helper == HELPER_NONE || offset > module->bytes || bytes > module->bytes - offset)
        return bits;
    long address = bits ? (long)bits
                        : SYS(mmap, NULL, bitmap_bytes(module), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return NULL;
    bits = (uint8_t *)address;
    for (size_t at = (offset + BYTES_A_MARK - 1) / BYTES_A_MARK; at < (offset + bytes) / BYTES_A_MARK; at++)
        bits[at / MARKS_A_BYTE] |= (uint8_t)(helper << 2 * (at % MARKS_A_BYTE));
    return bits;
}

/* A section of a file, mapped. */
typedef struct View {
    const char *data; /* null if it could not be mapped */
    size_t bytes;
    size_t lead; /* bytes of the mapping before `data` */
} View;

static View view_open(int fd, uint64_t offset, uint64_t bytes) {
    struct stat status = {0};
    SYS(fstat, fd, &status);
    if (bytes == 0 || offset > (uint64_t)status.st_size || bytes > (uint64_t)status.st_size - offset)
        return (View){0};
    size_t lead = offset % getauxval(AT_PAGESZ);
    long address = SYS(mmap, NULL, lead + bytes, PROT_READ, MAP_PRIVATE, fd, offset - lead);
    return address < 0 ? (View){0} : (View){(const char *)address + lead, bytes, lead};
}

static void view_close(View view) {
    if (view.data)
        SYS(munmap, view.data - view.lead, view.lead + view.bytes);
}

static uint8_t *mark_helpers(Module *module, uintptr_t bias, View symbols, View names) {
    uint8_t *bits = NULL;
    if (!names.data || names.data[names.bytes - 1] != 0)
        return NULL;
    for (size_t i = 0; i < symbols.bytes / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.data + i * sizeof symbol, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= names.bytes || symbol.st_size == 0)
            continue;
        module->runtimes |= runtime_named(names.data + symbol.st_name);
        bits = mark(module, bits, bias + symbol.st_value - module->start, symbol.st_size,
                    helper_named(names.data + symbol.st_name));
    }
    return bits;
}

static Elf64_Shdr read_section(int fd, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr section = {0};
    SYS(pread64, fd, &section, sizeof section, header->e_shoff + index * sizeof section);
    return section;
}

static uint8_t *read_helpers(Module *module, const struct link_map *file, int fd) {
    Elf64_Ehdr header = {0};
    /* A library may have been replaced since it was loaded. The program, which has no name, cannot be. */
    if (SYS(pread64, fd, &header, sizeof header, 0) != sizeof header ||
        (file->l_name[0] && memcmp(&header, (const void *)module->start, sizeof header) != 0))
        return NULL;
    /* Linkers put the symbols among the last few sections. Abseil's library exports all that matter. */
    bool exports = strstr(file->l_name, "/libabsl_synchronization.so");
    for (size_t i = header.e_shnum; i > 0 && (exports || i + 4 > header.e_shnum); i--) {
        Elf64_Shdr table = read_section(fd, &header, i - 1);
        if (table.sh_type != (exports ? SHT_DYNSYM : SHT_SYMTAB))
            continue;
        module->has_symbols = true;
        Elf64_Shdr strings = read_section(fd, &header, table.sh_link);
        View symbols = view_open(fd, table.sh_offset, table.sh_size);
        View names = view_open(fd, strings.sh_offset, strings.sh_size);
        uint8_t *bits = mark_helpers(module, file->l_addr, symbols, names);
        view_close(symbols);
        view_close(names);
        return bits;
    }
    return NULL;
}

static void load(Module *module, const struct dl_find_object *found) {
    const struct link_map *file = found->dlfo_link_map;
    /* A handler that jumped out of here would leave the descriptor open. */
    uint64_t signals = sys_block_signals();
    int fd = sys_open(file->l_name[0] ? file->l_name : "/proc/self/exe", O_RDONLY | O_NONBLOCK);
    if (fd >= 0) {
        module->bytes = (uintptr_t)found->dlfo_map_end - module->start;
        module->bits = read_helpers(module, file, fd);
        SYS(close, fd);
    }
    sys_restore_signals(signals);
}

/* An entry is found only once it is whole. Threads that race each make their own, so that none waits. */
static const Module *module_of(const struct dl_find_object *found) {
    Module fresh = {.start = (uintptr_t)found->dlfo_map_start};
    for (const Module *module = modules; module < modules + MOST_MODULES; module++) {
        if (__atomic_load_n(&module->start, __ATOMIC_ACQUIRE) == fresh.start)
            return module;
    }
    for (Module *module = modules; module < modules + MOST_MODULES; module++) {
        uintptr_t unused = 0;
        if (!__atomic_compare_exchange_n(&module->start, &unused, BEING_FILLED, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        load(&fresh, found);
        module->bytes = fresh.bytes;
        module->bits = fresh.bits;
        module->has_symbols = fresh.has_symbols;
        module->runtimes = fresh.runtimes;
        __atomic_store_n(&module->start, fresh.start, __ATOMIC_RELEASE);
        return module;
    }
    return NULL;
}

Helper weft_returns_to_helper(const void *return_address) {
    struct dl_find_object found;
    const char *call = (const char *)return_address - BYTES_A_MARK;
    const Module *module = _dl_find_object((void *)call, &found) == 0 ? module_of(&found) : NULL;
    if (!module || !module->bits || (uintptr_t)call - module->start >= module->bytes)
        return HELPER_NONE;
    size_t at = ((uintptr_t)call - module->start) / BYTES_A_MARK;
    return module->bits[at / MARKS_A_BYTE] >> 2 * (at % MARKS_A_BYTE) & 3;
}

static const Module *program_module(void) {
    struct dl_find_object found;
    return _dl_find_object((void *)getauxval(AT_ENTRY), &found) == 0 ? module_of(&found) : NULL;
}

bool weft_program_has_symbols(void) {
    const Module *module = program_module();
    return module && module->has_symbols;
}

bool weft_program_holds(Runtime runtime) {
    const Module *module = program_module();
    return module && module->runtimes & runtime;
}

void weft_forget_unloaded_helpers(void) {
    for (Module *module = modules; module < modules + MOST_MODULES; module++) {
        uintptr_t start = __atomic_load_n(&module->start, __ATOMIC_ACQUIRE);
        struct dl_find_object found;
        if (start <= BEING_FILLED || _dl_find_object((void *)start, &found) == 0 ||
            !__atomic_compare_exchange_n(&module->start, &start, BEING_FILLED, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        if (module->bits)
            SYS(munmap, module->bits, bitmap_bytes(module));
        __atomic_store_n(&module->start, 0, __ATOMIC_RELEASE);
    }
}
