#include "probe/port/linux/launch.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"
#include "wire/pool.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#define OWN_LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define OWN_MACHINE EM_AARCH64
#define OWN_LOADER "/lib/ld-linux-aarch64.so.1"
#endif

#define PRELOAD "LD_PRELOAD="
#define RECORDING POOL_VARIABLE "="
#define ASAN "ASAN_OPTIONS="
/* AddressSanitizer refuses to start behind a preloaded library unless told this. */
#define ASAN_ALLOWANCE "verify_asan_link_order=0"

enum {
    ADDED_VARIABLES = 3,
    MAX_INTERPRETERS = 4
};

static bool is_executable(const char *path, struct stat *status) {
    return SYS(newfstatat, AT_FDCWD, path, status, 0) == 0 && S_ISREG(status->st_mode) &&
           SYS(faccessat, AT_FDCWD, path, X_OK) == 0;
}

bool weft_find_program(const char *command, char *path, size_t size) {
    const char *search = strchr(command, '/') ? "" : getenv("PATH");
    if (!search)
        search = "/bin:/usr/bin";
    do {
        Text text = text_start(path, size);
        for (; *search && *search != ':'; search++)
            text_add_char(&text, *search);
        if (text.at != path)
            text_add_char(&text, '/');
        text_add(&text, command);
        struct stat status = {0};
        if (!text.cut && is_executable(path, &status))
            return true;
    } while (*search++);
    return false;
}

static ProgramCheck unseen(bool preload, const char *why) {
    return (ProgramCheck){.executable = true, .preload = preload, .blind_spot = why};
}

static ProgramCheck check_elf(int fd, const Elf64_Ehdr *header) {
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return unseen(false, "it is a 32-bit program");
    if (header->e_machine != OWN_MACHINE)
        return unseen(false, "it is built for another processor");
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        SYS(pread64, fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment);
        if (segment.p_type != PT_INTERP)
            continue;
        char loader[sizeof OWN_LOADER] = {0};
        SYS(pread64, fd, loader, sizeof loader, segment.p_offset);
        if (memcmp(loader, OWN_LOADER, sizeof loader) != 0)
            return unseen(false, "it uses another C library's loader");
        return unseen(true, NULL);
    }
    /* Its dynamically linked children can still be followed. */
    return unseen(true, "it is statically linked");
}

static ProgramCheck check_file(const char *path, int interpreters) {
    int fd = sys_open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return unseen(true, NULL);
    union {
        Elf64_Ehdr elf;
        char text[256];
    } start = {.text = {0}};
    SYS(pread64, fd, &start, sizeof start - 1, 0);
    bool is_elf = memcmp(start.text, ELFMAG, SELFMAG) == 0;
    ProgramCheck check = is_elf ? check_elf(fd, &start.elf) : unseen(true, NULL);
    SYS(close, fd);
    if (memcmp(start.text, "#!", 2) != 0 || interpreters == MAX_INTERPRETERS)
        return check;
    char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = 0;
    return check_file(interpreter, interpreters + 1);
}

ProgramCheck weft_check_program(const char *path, const char *library) {
    struct stat status = {0};
    if (!is_executable(path, &status))
        return (ProgramCheck){.preload = true};
    if (((status.st_mode & S_ISUID) && status.st_uid != SYS(getuid)) ||
        ((status.st_mode & S_ISGID) && status.st_gid != SYS(getgid)))
        return unseen(false, "it is setuid or setgid, so the loader allows no preloading");
    if (SYS(faccessat, AT_FDCWD, library, R_OK) != 0)
        return unseen(false, "its user or root directory cannot reach Weft's library");
    return check_file(path, 0);
}

static bool has_prefix(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* The last one counts, as it does for the loader. */
static const char *value_of(char *const *environment, const char *prefix) {
    const char *value = NULL;
    for (; environment && *environment; environment++) {
        if (has_prefix(*environment, prefix))
            value = *environment + strlen(prefix);
    }
    return value;
}

static size_t count_variables(char *const *environment) {
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static size_t text_bytes(const Launch *launch, char *const *environment) {
    const char *preload = value_of(environment, PRELOAD);
    const char *asan = value_of(environment, ASAN);
    return sizeof(PRELOAD ":") + strlen(launch->library) + (preload ? strlen(preload) : 0) +
           sizeof RECORDING + strlen(launch->address) + sizeof(ASAN ASAN_ALLOWANCE ":") +
           (asan ? strlen(asan) : 0) + 1;
}

size_t weft_launch_environment_bytes(const Launch *launch, char *const *environment) {
    return (count_variables(environment) + ADDED_VARIABLES + 1) * sizeof(char *) +
           text_bytes(launch, environment);
}

/* Replaces a variable with the text that ends at `text`, and starts the next text. */
static void set_variable(char **variables, const char *prefix, char *assignment, Text *text) {
    char **kept = variables;
    for (; *variables; variables++) {
        if (!has_prefix(*variables, prefix))
            *kept++ = *variables;
    }
    kept[0] = assignment;
    kept[1] = NULL;
    *text = text_start(text->at + 1, (size_t)(text->last - text->at));
}

static void prepend_to_variable(char **variables, const char *prefix, const char *first, Text *text) {
    const char *rest = value_of(variables, prefix);
    char *assignment = text->at;
    text_add(text, prefix);
    text_add(text, first);
    if (rest && *rest) {
        text_add_char(text, ':');
        text_add(text, rest);
    }
    set_variable(variables, prefix, assignment, text);
}

static void remove_preload(char **variables, const char *found, size_t length, Text *text) {
    char *assignment = text->at;
    text_add(text, PRELOAD);
    for (const char *at = value_of(variables, PRELOAD); at < found; at++)
        text_add_char(text, *at);
    text_add(text, found + length + (found[length] != 0));
    set_variable(variables, PRELOAD, assignment, text);
}

char *const *weft_launch_environment(const Launch *launch, char *const *environment, void *storage) {
    const char *preload = value_of(environment, PRELOAD);
    const char *asan = value_of(environment, ASAN);
    const char *library = preload ? strstr(preload, launch->library) : NULL;
    bool has_address = value_of(environment, RECORDING);
    bool has_allowance = asan && strstr(asan, ASAN_ALLOWANCE);
    if (launch->preload ? library && has_address && has_allowance : !library)
        return environment;

    size_t count = count_variables(environment);
    char **variables = storage;
    for (size_t i = 0; i < count; i++)
        variables[i] = environment[i];
    variables[count] = NULL;
    Text text =
        text_start((char *)(variables + count + ADDED_VARIABLES + 1), text_bytes(launch, environment));
    if (!launch->preload) {
        remove_preload(variables, library, strlen(launch->library), &text);
        return variables;
    }
    if (!library)
        prepend_to_variable(variables, PRELOAD, launch->library, &text);
    if (!has_address)
        prepend_to_variable(variables, RECORDING, launch->address, &text);
    if (!has_allowance)
        prepend_to_variable(variables, ASAN, ASAN_ALLOWANCE, &text);
    return variables;
}
