#include "collect/small_file.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

bool small_file_read(SmallFile *file, const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    g_vsnprintf(path, sizeof path, format, args);
    va_end(args);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, file->text, sizeof file->text - 1);
    if (fd >= 0)
        close(fd);
    file->text[MAX(size, 0)] = 0;
    return size > 0;
}

int64_t number_after(const char *text, const char *label, int index) {
    const char *at = strstr(text, label);
    if (!at)
        return -1;
    at += strlen(label);
    for (at += strspn(at, " \t"); index > 0; index--) {
        at += strcspn(at, " \t\n");
        at += strspn(at, " \t");
    }
    char *end;
    int64_t number = g_ascii_strtoll(at, &end, 10);
    return end == at || *at == '\n' ? -1 : number;
}
