#include "collect/tracepoints.h"

#include <event-parse.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_unattached_mount(void) {
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                   ? (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)
                   : -1;
    close(context);
    return root;
}

static int open_tracefs(void) {
    int root = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0 && faccessat(root, "events", X_OK, AT_EACCESS) == 0)
        return root;
    if (root >= 0)
        close(root);
    return open_unattached_mount();
}

static struct tep_event *read_format(struct tep_handle *parser, int root, const char *system,
                                     const char *name) {
    g_autofree char *path = g_strdup_printf("events/%s/%s/format", system, name);
    int fd = openat(root, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char text[16384];
    size_t size = 0;
    for (ssize_t got; size < sizeof text && (got = read(fd, text + size, sizeof text - size)) > 0;)
        size += (size_t)got;
    close(fd);
    tep_parse_event(parser, text, size, system);
    return tep_find_event_by_name(parser, system, name);
}

static void find_field(Tracepoints *tracepoints, struct tep_event *const *events, Tracepoint tracepoint,
                       TracepointField field, const char *name) {
    const struct tep_format_field *found =
        events[tracepoint] ? tep_find_any_field(events[tracepoint], name) : NULL;
    if (found)
        tracepoints->fields[field] = (struct FieldLayout){(uint32_t)found->offset, (uint32_t)found->size,
                                                          found->flags & TEP_FIELD_IS_DYNAMIC};
    else
        tracepoints->ids[tracepoint] = 0;
}

bool tracepoints_read(Tracepoints *tracepoints) {
    int root = open_tracefs();
    if (root < 0)
        return false;
    tep_set_loglevel(TEP_LOG_NONE);
    struct tep_handle *parser = tep_alloc();
    struct tep_event *events[TRACEPOINT_COUNT];
#define X(NAME, system, name, needed) events[TRACEPOINT_##NAME] = read_format(parser, root, system, name);
    TRACEPOINTS(X)
#undef X
    close(root);
    for (int i = 0; i < TRACEPOINT_COUNT; i++)
        tracepoints->ids[i] = events[i] ? events[i]->id : 0;
#define X(NAME, tracepoint, name) \
    find_field(tracepoints, events, TRACEPOINT_##tracepoint, FIELD_##NAME, name);
    TRACEPOINT_FIELDS(X)
#undef X
    tep_free(parser);
#define X(NAME, system, name, needed) &&(!(needed) || tracepoints->ids[TRACEPOINT_##NAME] != 0)
    return true TRACEPOINTS(X);
#undef X
}

int64_t raw_number(RawEvent event, TracepointField field) {
    const struct FieldLayout *layout = &event.layouts->fields[field];
    if ((size_t)layout->offset + layout->size > event.size)
        return 0;
    const struct __attribute__((packed, may_alias)) {
        union {
            uint8_t byte;
            uint16_t half;
            int32_t word;
            int64_t whole;
        };
    } *value = (const void *)(event.data + layout->offset);
    return layout->size == 1   ? value->byte
           : layout->size == 2 ? value->half
           : layout->size == 4 ? value->word
           : layout->size == 8 ? value->whole
                               : 0;
}

KernelName raw_text(RawEvent event, TracepointField field) {
    struct FieldLayout layout = event.layouts->fields[field];
    if (layout.is_elsewhere) {
        uint32_t place = (uint32_t)raw_number(event, field);
        layout = (struct FieldLayout){.offset = place & UINT16_MAX, .size = place >> 16};
    }
    KernelName name = {{0}};
    if ((size_t)layout.offset + layout.size <= event.size)
        memcpy(name.text, event.data + layout.offset, MIN(layout.size, sizeof name.text - 1));
    return name;
}
