#include "probe/port/linux/maps.h"

#include "probe/port/linux/sys.h"
#include "probe/port/linux/text.h"

/* A line reads "start-end rwxs offset major:minor inode   path". */
static void parse_line(Mapping *mapping) {
    const char *at = mapping->path;
    mapping->start = text_take_number(&at, 16);
    mapping->end = text_take_number(&at, 16);
    mapping->shared = at[3] == 's';
    at += 5;
    mapping->offset = text_take_number(&at, 16);
    mapping->device = text_take_number(&at, 16) << 32;
    mapping->device |= text_take_number(&at, 16);
    mapping->inode = text_take_number(&at, 10);
    while (*at == ' ')
        at++;
    /* The line is in `path` itself, and this copies towards its start. */
    char *to = mapping->path;
    while ((*to++ = *at++)) {
    }
}

bool weft_search_mappings(Mapping *mapping, bool (*stop)(const Mapping *mapping, void *context),
                          void *context) {
    int fd = sys_open("/proc/self/maps", O_RDONLY);
    if (fd < 0)
        return false;
    Text line = text_start(mapping->path, sizeof mapping->path);
    bool found = false;
    char buffer[1024] = {0};
    for (long length; !found && (length = SYS(read, fd, buffer, sizeof buffer)) > 0;) {
        for (long i = 0; i < length && !found; i++) {
            if (buffer[i] != '\n') {
                text_add_char(&line, buffer[i]);
                continue;
            }
            parse_line(mapping);
            if (!(found = stop(mapping, context)))
                line = text_start(mapping->path, sizeof mapping->path);
        }
    }
    SYS(close, fd);
    return found;
}

static bool holds_address(const Mapping *mapping, void *address) {
    return (uintptr_t)address >= mapping->start && (uintptr_t)address < mapping->end;
}

bool weft_find_mapping(uintptr_t address, Mapping *mapping) {
    return weft_search_mappings(mapping, holds_address, (void *)address);
}
