#include "import/otf2/texts.h"

#include "files/scratch.h"

#include <errno.h>

static gboolean open_file(TextFile *file, GError **error) {
    int fd = scratch_open(error);
    return fd >= 0 && ((file->stream = fdopen(fd, "w")) || scratch_fail(g_strerror(errno), error));
}

static void append(TextFile *file, const void *bytes, size_t size) {
    fwrite_unlocked(bytes, 1, size, file->stream);
    file->size += size;
}

static gboolean map_file(TextFile *file, GError **error) {
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return scratch_fail(g_strerror(errno), error);
    return (file->mapped = g_mapped_file_new_from_fd(fileno(file->stream), FALSE, error)) != NULL;
}

static void close_file(TextFile *file) {
    g_clear_pointer(&file->mapped, g_mapped_file_unref);
    g_clear_pointer(&file->stream, fclose);
}

static uint64_t count_of(const Texts *texts) {
    return texts->offsets.size / sizeof(uint64_t);
}

gboolean texts_begin(Texts *texts, GError **error) {
    return open_file(&texts->bytes, error) && open_file(&texts->offsets, error);
}

gboolean texts_add(Texts *texts, uint64_t id, const char *text) {
    if (id != count_of(texts))
        return FALSE;
    append(&texts->offsets, &texts->bytes.size, sizeof texts->bytes.size);
    append(&texts->bytes, text, strlen(text) + 1);
    return TRUE;
}

gboolean texts_finish(Texts *texts, GError **error) {
    return map_file(&texts->bytes, error) && map_file(&texts->offsets, error);
}

const char *texts_get(const Texts *texts, uint64_t id) {
    const uint64_t *offsets = (const void *)g_mapped_file_get_contents(texts->offsets.mapped);
    return id < count_of(texts) ? g_mapped_file_get_contents(texts->bytes.mapped) + offsets[id] : NULL;
}

void texts_clear(Texts *texts) {
    close_file(&texts->bytes);
    close_file(&texts->offsets);
}
