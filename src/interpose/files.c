/* Opening, duplicating, positioning, flushing and closing descriptors. */
#include "interpose/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The mode is passed in a register, so it can be passed on whether or not the caller gave one. */
#define TAKE_MODE \
    va_list rest; \
    va_start(rest, flags); \
    mode_t mode = va_arg(rest, mode_t); \
    va_end(rest)

#define WRAP_OPEN(prologue, directory, name, parameters, arguments) \
    WRAP(OPEN, int, name, UNPACK parameters) { \
        prologue; \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, 0); \
        int fd = REAL(name) arguments; \
        end_open(site, fd, directory, path); \
        return fd; \
    }

#define WRAP_SEEK(name) \
    WRAP(SEEK, off_t, name, int fd, off_t offset, int whence) { \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, descriptor_object(fd, site), offset, fd); \
        off_t result = REAL(name)(fd, offset, whence); \
        CALL_END(site, errno_result(result)); \
        return result; \
    }

static int copy_descriptor(int fd, int copy) {
    if (copy >= 0 && weft_ready())
        weft_set_descriptor(copy, known_descriptor(fd));
    return copy;
}

static int after_fcntl(int fd, int command, long argument, int result) {
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return copy_descriptor(fd, result);
    Descriptor known =
        command == F_SETFL && result == 0 && weft_ready() ? known_descriptor(fd) : (Descriptor){0};
    known.traits.appends = argument & O_APPEND;
    if (known.object)
        weft_set_descriptor(fd, known);
    return result;
}

#define WRAP_FCNTL(name) \
    WRAP(NONE, int, name, int fd, int command, ...) { \
        va_list rest; \
        va_start(rest, command); \
        long argument = va_arg(rest, long); \
        va_end(rest); \
        return after_fcntl(fd, command, argument, REAL(name)(fd, command, argument)); \
    }

/* Each of these has a twin with 64 in its name. */
#define WRAP_FILE_CALLS(bits) \
    WRAP_OPEN(TAKE_MODE, AT_FDCWD, open##bits, (const char *path, int flags, ...), (path, flags, mode)) \
    WRAP_OPEN(TAKE_MODE, at, openat##bits, (int at, const char *path, int flags, ...), \
              (at, path, flags, mode)) \
    WRAP_OPEN(, AT_FDCWD, __open##bits##_2, (const char *path, int flags), (path, flags)) \
    WRAP_OPEN(, at, __openat##bits##_2, (int at, const char *path, int flags), (at, path, flags)) \
    WRAP_OPEN(, AT_FDCWD, creat##bits, (const char *path, mode_t mode), (path, mode)) \
    WRAP_OPEN(, AT_FDCWD, mkstemp##bits, (char *path), (path)) \
    WRAP_OPEN(, AT_FDCWD, mkostemp##bits, (char *path, int flags), (path, flags)) \
    WRAP_OPEN(, AT_FDCWD, mkstemps##bits, (char *path, int suffix), (path, suffix)) \
    WRAP_OPEN(, AT_FDCWD, mkostemps##bits, (char *path, int suffix, int flags), (path, suffix, flags)) \
    WRAP_SEEK(lseek##bits) \
    WRAP_FCNTL(fcntl##bits)

WRAP_FILE_CALLS()
WRAP_FILE_CALLS(64)

WRAP(NONE, int, dup, int fd) {
    return copy_descriptor(fd, REAL(dup)(fd));
}

WRAP(NONE, int, dup2, int fd, int copy) {
    return copy_descriptor(fd, REAL(dup2)(fd, copy));
}

WRAP(NONE, int, dup3, int fd, int copy, int flags) {
    return copy_descriptor(fd, REAL(dup3)(fd, copy, flags));
}

WRAP(CLOSE, int, close, int fd) {
    uint32_t site = SITE(close);
    begin_close(site, fd);
    int result = REAL(close)(fd);
    CALL_END(site, errno_result(result));
    return result;
}

WRAP(NONE, int, close_range, unsigned first, unsigned last, int flags) {
    if (!(flags & CLOSE_RANGE_CLOEXEC) && weft_ready())
        weft_forget_descriptors(first, last);
    return REAL(close_range)(first, last, flags);
}

WRAP(NONE, void, closefrom, int first) {
    if (weft_ready())
        weft_forget_descriptors(first < 0 ? 0 : (unsigned)first, UINT_MAX);
    REAL(closefrom)(first);
}

WRAP(NONE, int, closedir, DIR *directory) {
    if (directory)
        forget_descriptor(dirfd(directory));
    return REAL(closedir)(directory);
}

#define WRAP_SYNC(name, parameters, arguments) \
    WRAP(SYNC, int, name, UNPACK parameters) { \
        uint32_t site = SITE(name); \
        CALL_BEGIN(site, descriptor_object(fd, site), 0, fd); \
        int result = REAL(name) arguments; \
        CALL_END(site, errno_result(result)); \
        return result; \
    }

WRAP_SYNC(fsync, (int fd), (fd))
WRAP_SYNC(fdatasync, (int fd), (fd))
WRAP_SYNC(syncfs, (int fd), (fd))
WRAP_SYNC(sync_file_range, (int fd, off_t offset, off_t size, unsigned flags), (fd, offset, size, flags))

#define WRAP_PIPE(name, parameters, arguments) \
    WRAP(CREATE, int, name, UNPACK parameters) { \
        int result = REAL(name) arguments; \
        uint32_t site = SITE(name); \
        if (result == 0) \
            forget_descriptor(ends[1]); \
        CALL_INSTANT(site, result == 0 ? weft_resolve_descriptor(ends[0], site).object : 0, 0, \
                     errno_result(result)); \
        return result; \
    }

WRAP_PIPE(pipe, (int ends[2]), (ends))
WRAP_PIPE(pipe2, (int ends[2], int flags), (ends, flags))

#define WRAP_MAKER(name, parameters, arguments) \
    WRAP(CREATE, int, name, UNPACK parameters) { \
        return report_created(SITE(name), REAL(name) arguments); \
    }

WRAP_MAKER(eventfd, (unsigned count, int flags), (count, flags))
WRAP_MAKER(signalfd, (int fd, const sigset_t *signals, int flags), (fd, signals, flags))
WRAP_MAKER(memfd_create, (const char *name, unsigned flags), (name, flags))
WRAP_MAKER(inotify_init, (void), ())
WRAP_MAKER(inotify_init1, (int flags), (flags))
