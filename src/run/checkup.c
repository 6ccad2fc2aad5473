#include "run/checkup.h"

#include "analysis/events/states.h"
#include "collect/symbols.h"
#include "collect/timebase.h"
#include "model/error.h"
#include "model/units.h"
#include "run/preload.h"
#include "store/merge.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LEAST_FREE_BYTES = 1 << 30,
    LEAST_OPEN_FILES = 256
};

static G_GNUC_PRINTF(5, 6) void add(GArray *checks, const char *name, Health health, const char *fix,
                                    const char *format, ...) {
    va_list args;
    va_start(args, format);
    Check check = {name, health, g_strdup_vprintf(format, args), health == HEALTH_OK ? NULL : fix};
    va_end(args);
    g_array_append_val(checks, check);
}

static Health limited_if(gboolean is_limited) {
    return is_limited ? HEALTH_LIMITED : HEALTH_OK;
}

static char *read_setting(const char *path) {
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : g_strdup("unknown");
}

static void check_library(GArray *checks) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = preload_path(&error);
    add(checks, "library", path ? HEALTH_OK : HEALTH_BROKEN, NULL, "%s", path ?: error->message);
}

static void *nap(void *unused) {
    g_usleep(1000);
    return unused;
}

void checkup_be_subject(void) {
    g_thread_join(g_thread_new("subject", nap, NULL));
}

static Trace *record_trial(GError **error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    g_autofree char *directory = self ? g_dir_make_tmp("weft-doctor-XXXXXX", error) : NULL;
    if (!directory)
        return NULL;
    g_autofree char *path = g_build_filename(directory, "trial.weft", NULL);
    char option[] = "--" CHECKUP_SUBJECT_OPTION;
    char *command[] = {self, "record", "-q", "-o", path, "--", self, "doctor", option, NULL};
    g_autofree char *complaint = NULL;
    int status;
    gboolean ran =
        g_spawn_sync(NULL, command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint, &status,
                     error) &&
        (status == 0 || fail(error, "%s", *complaint ? g_strchomp(complaint) : "it ended without a word"));
    Trace *trace = ran ? trace_open(path, error) : NULL;
    unlink(path);
    rmdir(directory);
    return trace;
}

static void check_trial(GArray *checks, Trace *trial) {
    const OpSet planted = OP_BIT(OP_THREAD_CREATE) | OP_BIT(OP_JOIN);
    Selection whole = trace_whole(trial);
    g_autoptr(Merge) merge = merge_new(trial, &whole, 1 << LANE_PROGRAM, planted);
    OpSet seen = 0;
    for (const Step *step; (step = merge_next(merge));)
        seen |= OP_BIT(step->op);
    if (seen == planted && trial->ending == TRACE_FINISHED)
        add(checks, "recording", HEALTH_OK, NULL, "A trial recording holds what its program did.");
    else
        add(checks, "recording", HEALTH_BROKEN,
            "let programs use LD_PRELOAD, memfd_create and unix sockets, which a sandbox may forbid",
            "A trial recording lacks its program's calls: %s.",
            trial->blind_spots->len > 0 ? g_array_index(trial->blind_spots, BlindSpot, 0).why
                                        : "it does not say why");
}

static void check_clock(GArray *checks, const Trace *trial) {
    g_autofree char *source =
        read_setting("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    gboolean has_counter = timebase_counter_is_stable();
    add(checks, "clock", limited_if(!has_counter),
        "if /sys/devices/system/clocksource/clocksource0/available_clocksource lists the CPU's counter "
        "(tsc), write that to "
        "current_clocksource beside it",
        "The kernel's clock source is %s, so Weft reads %s. An event costs %.1f ns.", source,
        has_counter ? "the CPU's counter" : "the slower CLOCK_MONOTONIC",
        (double)trace_fact_number(trial, FACT_EVENT_COST, 0) / 1000);
}

static void check_scheduler(GArray *checks, const Trace *trial) {
    static const char *const sights[] = {
        [SCHEDULER_OFF] = "nothing of the scheduler",
        [SCHEDULER_COARSE] = "only polled totals of running and waiting for a CPU, and no stack samples",
        [SCHEDULER_OWN] = "the program's own switches and stack samples, but not who woke or preempted it",
        [SCHEDULER_FULL] = "switches, wake-ups, preemptions and stack samples"};
    g_autofree char *level = read_setting("/proc/sys/kernel/perf_event_paranoid");
    SchedulerAccess access = scheduler_access(trial);
    const Fact *fact = trace_fact(trial, FACT_SCHEDULER);
    const char *why = fact ? fact->text : "";
    add(checks, "scheduler", limited_if(access != SCHEDULER_FULL), NULL,
        "With perf_event_paranoid at %s, Weft sees %s%s%s.", level, sights[access], *why ? ": " : "", why);
}

static gboolean has_debug_file(Elf *elf) {
    const void *bits = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bits);
    g_autofree char *id = build_id_text(bits, length);
    g_autofree char *path = g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + (*id ? 2 : 0));
    return access(path, R_OK) == 0;
}

static gboolean libc_has_debug_information(void) {
    Dl_info libc;
    int fd = dladdr(gnu_get_libc_version(), &libc) ? open(libc.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return FALSE;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    gboolean found = dwarf || (elf && has_debug_file(elf));
    dwarf_end(dwarf);
    elf_end(elf);
    close(fd);
    return found;
}

static void check_debug_information(GArray *checks) {
    gboolean found = libc_has_debug_information();
    add(checks, "debug information", limited_if(!found),
        "install libc6-dbg, or your system's package of glibc's debug information",
        "glibc %s has %s. Build your own programs with -g for source lines, and -fno-omit-frame-pointer for "
        "whole stacks.",
        gnu_get_libc_version(),
        found ? "its debug information" : "no debug information, so its inner functions have no names");
}

static rlim_t limit_of(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static void check_limits(GArray *checks) {
    guint before = checks->len;
    rlim_t file_bytes = limit_of(RLIMIT_FSIZE);
    rlim_t address_bytes = limit_of(RLIMIT_AS);
    rlim_t open_files = limit_of(RLIMIT_NOFILE);
    if (file_bytes != RLIM_INFINITY)
        add(checks, "limits", HEALTH_LIMITED, "ulimit -f unlimited",
            "Files are limited to %s, which bounds the buffers and the trace.",
            bytes_text((int64_t)file_bytes).text);
    if (address_bytes != RLIM_INFINITY)
        add(checks, "limits", HEALTH_LIMITED, "ulimit -v unlimited, or record with a smaller --buffers",
            "Address space is limited to %s, and each traced process maps the buffers.",
            bytes_text((int64_t)address_bytes).text);
    if (open_files < LEAST_OPEN_FILES)
        add(checks, "limits", HEALTH_LIMITED, "ulimit -n 1024",
            "Only %d files can be open, and the collector opens each library and CPU.", (int)open_files);
    if (checks->len == before)
        add(checks, "limits", HEALTH_OK, NULL,
            "No limit on file size, address space or open files is in the way.");
}

static void check_disk(GArray *checks) {
    static const char fix[] = "record elsewhere, with -o FILE";
    struct statvfs disk;
    if (access(".", W_OK) != 0 || statvfs(".", &disk) != 0) {
        add(checks, "disk", HEALTH_LIMITED, fix, "This directory cannot be written to.");
        return;
    }
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    add(checks, "disk", limited_if(free_bytes < LEAST_FREE_BYTES), fix,
        "%s are free here, and an event takes about a byte or a few.", bytes_text(free_bytes).text);
}

static void clear_check(void *check) {
    g_free(((Check *)check)->found);
}

GArray *checkup_run(void) {
    GArray *checks = g_array_new(FALSE, FALSE, sizeof(Check));
    g_array_set_clear_func(checks, clear_check);
    check_library(checks);
    g_autoptr(GError) error = NULL;
    g_autoptr(Trace) trial = record_trial(&error);
    if (trial) {
        check_trial(checks, trial);
        check_clock(checks, trial);
        check_scheduler(checks, trial);
    } else {
        add(checks, "recording", HEALTH_BROKEN, NULL, "A trial recording failed: %s", error->message);
    }
    check_debug_information(checks);
    check_limits(checks);
    check_disk(checks);
    if (*WEFT_LEFT_OUT)
        add(checks, "build", HEALTH_LIMITED, "install those packages, and build Weft again",
            "Left out, for want of the packages in brackets: %s.", WEFT_LEFT_OUT);
    else
        add(checks, "build", HEALTH_OK, NULL, "Nothing is left out.");
    return checks;
}
