#include "store/output.h"

#include "model/error.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 256 << 10,
    MOST_BYTES_LEFT_FREE = 256 << 20,
    SHARE_LEFT_FREE = 8 /* one part in this many, of the room that there was at first */
};

struct Output {
    int fd;
    bool is_file;
    int write_error;
    const char *trouble;
    Bytes buffer;
    size_t block_start;
    uint64_t written;
    uint64_t bytes_to_leave;
    uint64_t next_check; /* the size at which to look at the room again */
};

static uint64_t room_left(const Output *output, const char **limit) {
    struct statvfs disk;
    struct rlimit file_size;
    uint64_t room = UINT64_MAX;
    *limit = "the disk was nearly full";
    if (fstatvfs(output->fd, &disk) == 0 && disk.f_blocks > 0)
        room = disk.f_bavail * disk.f_frsize;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur - output->written < room) {
        room = file_size.rlim_cur - output->written;
        *limit = "the limit on file size (ulimit -f) was nearly reached";
    }
    return room - MIN(room, output->buffer.size);
}

static void check_room(Output *output) {
    const char *limit = NULL;
    uint64_t room = output->is_file ? room_left(output, &limit) : UINT64_MAX;
    if (output->next_check == 0)
        output->bytes_to_leave = MIN(room / SHARE_LEFT_FREE, MOST_BYTES_LEFT_FREE);
    if (room <= output->bytes_to_leave)
        output->trouble = limit;
    output->next_check = output_size(output) + 1 + output->bytes_to_leave / SHARE_LEFT_FREE;
}

Output *output_new(int fd) {
    Output *output = g_new0(Output, 1);
    struct stat status;
    output->fd = fd;
    output->is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    FileHeader header = {.version = FILE_VERSION};
    memcpy(header.magic, FILE_MAGIC, sizeof header.magic);
    bytes_put(&output->buffer, &header, sizeof header);
    check_room(output);
    return output;
}

void output_flush(Output *output) {
    for (size_t done = 0; done < output->buffer.size && !output->write_error;) {
        ssize_t count = write(output->fd, output->buffer.data + done, output->buffer.size - done);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            output->write_error = errno;
            output->trouble = g_strerror(errno);
        }
    }
    output->written += output->buffer.size;
    output->buffer.size = 0;
}

Bytes *output_begin_block(Output *output) {
    output->block_start = block_begin(&output->buffer);
    return &output->buffer;
}

Extent output_end_block(Output *output, BlockType type) {
    block_end(&output->buffer, output->block_start, type);
    Extent extent = {output->written + output->block_start, output->buffer.size - output->block_start};
    if (!output->trouble && output_size(output) >= output->next_check)
        check_room(output);
    if (output->trouble && type == BLOCK_EVENTS) {
        output->buffer.size = output->block_start;
        return (Extent){0};
    }
    if (output->buffer.size >= BUFFER_BYTES)
        output_flush(output);
    return extent;
}

uint64_t output_size(const Output *output) {
    return output->written + output->buffer.size;
}

const char *output_trouble(const Output *output) {
    return output->trouble;
}

gboolean output_close(Output *output, GError **error) {
    output_flush(output);
    int failure = close(output->fd) != 0 && !output->write_error ? errno : output->write_error;
    bytes_clear(&output->buffer);
    g_free(output);
    return failure == 0 || fail(error, "%s", g_strerror(failure));
}
