#include "interpose/descriptors.h"

#include "interpose/addresses.h"
#include "interpose/arguments.h"
#include "interpose/memo.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    /* A POSIX message queue looks like a regular file of this size, on a file system of this type. */
    QUEUE_FILE_BYTES = 80,
    QUEUE_FILE_SYSTEM = 0x19800202,
    PROC_PATH_BYTES = 48,
    CACHED_PATH_BYTES = 200
};

void weft_set_descriptor(int fd, Descriptor descriptor) {
    WireSlot *slot = table_slot(&weft_state.process->descriptors, descriptor_key(fd));
    if (!slot)
        return;
    if (descriptor.object)
        __atomic_store_n(&slot->sequence, descriptor.packed_traits, __ATOMIC_RELAXED);
    slot_publish(slot, descriptor.object);
}

static void forget_if_within(WireSlot *slot, void *context) {
    const unsigned *range = context;
    if (slot->key - 1 >= range[0] && slot->key - 1 <= range[1])
        slot_publish(slot, 0);
}

void weft_forget_descriptors(unsigned first, unsigned last) {
    weft_table_each(&weft_state.process->descriptors, forget_if_within, (unsigned[]){first, last});
}

uint32_t weft_named_object(WireObjectKind kind, uint32_t site, ObjectText text) {
    uint64_t hash =
        hash_bytes(hash_number(hash_number(kind, text.identity), text.peer), text.name, strlen(text.name));
    uint32_t id = weft_recall(hash);
    if (!id)
        weft_remember(hash, id = weft_define_object(kind, site, text));
    return id;
}

/* /proc/self shows no descriptors once the main thread has exited. */
static const char *proc_path(char path[PROC_PATH_BYTES], const char *folder, int fd) {
    Text text = text_start(path, PROC_PATH_BYTES);
    text_add(&text, "/proc/thread-self/");
    text_add(&text, folder);
    text_add_number(&text, (unsigned)fd, 10);
    return path;
}

static void read_name(int fd, char name[MAX_PATH_BYTES]) {
    char path[PROC_PATH_BYTES];
    sys_read_link(proc_path(path, "fd/", fd), name, MAX_PATH_BYTES);
    if (name[0])
        return;
    Text text = text_start(name, MAX_PATH_BYTES);
    text_add(&text, "descriptor ");
    text_add_number(&text, (unsigned)fd, 10);
}

/* The number after `label` in the kernel's notes on a descriptor, or -1. */
static long read_note(int fd, const char *label) {
    char path[PROC_PATH_BYTES];
    int notes_fd = sys_open(proc_path(path, "fdinfo/", fd), O_RDONLY);
    if (notes_fd < 0)
        return -1;
    char notes[256] = {0};
    SYS(read, notes_fd, notes, sizeof notes - 1);
    SYS(close, notes_fd);
    const char *at = strstr(notes, label);
    if (!at)
        return -1;
    at += strlen(label);
    return (long)text_take_number(&at, 10);
}

static uint64_t identity_of(const struct stat *status) {
    return identity_make(IDENTITY_INODE, hash_number(status->st_dev, status->st_ino));
}

uint64_t weft_inode_identity(int fd) {
    struct stat status = {0};
    return SYS(fstat, fd, &status) == 0 ? identity_of(&status) : 0;
}

static bool is_queue(int fd, const struct stat *status) {
    struct statfs system = {0};
    return status->st_size == QUEUE_FILE_BYTES && SYS(fstatfs, fd, &system) == 0 &&
           system.f_type == QUEUE_FILE_SYSTEM;
}

/* All of these share one inode, so each gets an object of its own. */
static Descriptor describe_anonymous(int fd, const char *kernel_name, uint32_t site) {
    Descriptor found = {.traits.kind = OBJECT_DEVICE};
    ObjectText text = {.name = kernel_name};
    if (strcmp(kernel_name, "[timerfd]") == 0) {
        found.traits = (DescriptorTraits){.kind = OBJECT_TIMER, .clock = (uint8_t)read_note(fd, "clockid: ")};
        text.name = NULL;
    } else if (strcmp(kernel_name, "[eventfd]") == 0) {
        long number = read_note(fd, "eventfd-id: ");
        uint64_t hash = number < 0 ? hash_number(OBJECT_UNKNOWN, weft_new_id())
                                   : hash_number(OBJECT_EVENT, (uint64_t)number);
        found.traits.kind = OBJECT_EVENT;
        text = (ObjectText){NULL, identity_make(IDENTITY_NUMBER, hash), identity_make(IDENTITY_NUMBER, hash)};
    }
    found.traits.gives_signals = strcmp(kernel_name, SIGNALFD_NAME) == 0;
    found.object = weft_define_object(found.traits.kind, site, text);
    return found;
}

/* The directory that the thread last opened something in, since a walk of a tree opens many in each. */
static __thread struct {
    uint32_t object;
    bool in_use; /* by code that a signal handler has interrupted */
    char path[CACHED_PATH_BYTES];
} last_directory __attribute__((tls_model("initial-exec")));

static void read_directory_name(int directory, char name[MAX_PATH_BYTES], uint32_t site) {
    if (directory == AT_FDCWD) {
        if (SYS(getcwd, name, MAX_PATH_BYTES) < 0)
            name[0] = 0;
        return;
    }
    uint32_t object = descriptor_object(directory, site);
    if (!object || __atomic_exchange_n(&last_directory.in_use, true, __ATOMIC_ACQUIRE)) {
        read_name(directory, name);
        return;
    }
    if (last_directory.object == object) {
        memcpy(name, last_directory.path, CACHED_PATH_BYTES);
    } else {
        read_name(directory, name);
        last_directory.object = strlen(name) < CACHED_PATH_BYTES ? object : 0;
        memcpy(last_directory.path, name, CACHED_PATH_BYTES);
    }
    __atomic_store_n(&last_directory.in_use, false, __ATOMIC_RELEASE);
}

static void join_path(int directory, const char *path, char name[MAX_PATH_BYTES], uint32_t site) {
    name[0] = 0;
    if (path[0] != '/')
        read_directory_name(directory, name, site);
    size_t length = strlen(name);
    Text text = text_start(name + length, MAX_PATH_BYTES - length);
    if (length > 1)
        text_add_char(&text, '/');
    text_add(&text, path[0] == '.' && path[1] == '/' ? path + 2 : path);
}

/* Whether the path's last part is the file itself, and not a link to it. */
static bool is_entry(int directory, const char *path, const struct stat *file) {
    struct stat entry = {0};
    return SYS(newfstatat, directory, path, &entry, AT_SYMLINK_NOFOLLOW) == 0 &&
           identity_of(&entry) == identity_of(file);
}

static uint64_t hash_of_folder(const char *name) {
    const char *end = strrchr(name, '/');
    return hash_bytes('/', name, end ? (size_t)(end - name) : 0);
}

/* /proc takes longer than the open itself, so it is asked only where the path may lead through a link: the
 * folders that it has named are remembered as having none. */
static void name_opened(int fd, int directory, const char *path, const struct stat *file,
                        char name[MAX_PATH_BYTES], uint32_t site) {
    const char *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    join_path(directory, path, name, site);
    if (*last && *last != '.' && (!slash || weft_recall(hash_of_folder(name))) &&
        is_entry(directory, path, file))
        return;
    read_name(fd, name);
    weft_remember(hash_of_folder(name), true);
}

static Descriptor describe(int fd, const struct stat *status, const char *name, uint32_t site) {
    static const char anonymous[] = "anon_inode:";
    if (strncmp(name, anonymous, sizeof anonymous - 1) == 0)
        return describe_anonymous(fd, name + sizeof anonymous - 1, site);
    long flags = SYS(fcntl, fd, F_GETFL);
    Descriptor found = {.traits = {.kind = OBJECT_FILE, .appends = flags & O_APPEND}};
    if (S_ISFIFO(status->st_mode))
        found.traits.kind = OBJECT_PIPE;
    else if (S_ISCHR(status->st_mode))
        found.traits.kind = OBJECT_DEVICE;
    else if (is_queue(fd, status))
        found.traits.kind = OBJECT_QUEUE;
    ObjectText text = {.name = name, .identity = identity_of(status)};
    if ((found.traits.kind == OBJECT_PIPE || found.traits.kind == OBJECT_QUEUE) &&
        (flags & O_ACCMODE) != O_RDONLY)
        text.peer = text.identity;
    found.object = weft_named_object(found.traits.kind, site, text);
    return found;
}

Descriptor weft_resolve_opened(int fd, int directory, const char *path, uint32_t site) {
    struct stat status = {0};
    if (fd < 0 || SYS(fstat, fd, &status) != 0)
        return (Descriptor){0};
    if (S_ISSOCK(status.st_mode))
        return weft_resolve_socket(fd, site, (SocketOrigin){0});
    char name[MAX_PATH_BYTES];
    if (path)
        name_opened(fd, directory, path, &status, name, site);
    else
        read_name(fd, name);
    Descriptor found = describe(fd, &status, name, site);
    weft_set_descriptor(fd, found);
    return found;
}

Descriptor weft_resolve_descriptor(int fd, uint32_t site) {
    return weft_resolve_opened(fd, AT_FDCWD, NULL, site);
}

uint32_t weft_path_object(int directory, const char *path, uint32_t site) {
    /* These errors can come before the kernel has read the path. */
    if (errno == EFAULT || errno == EINVAL || errno == ENOMEM || !is_readable(path, 1))
        return 0;
    char name[MAX_PATH_BYTES];
    join_path(directory, path, name, site);
    return weft_named_object(OBJECT_FILE, site, (ObjectText){.name = name});
}
