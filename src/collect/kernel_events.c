#include "collect/kernel_events.h"

#include "collect/pids.h"
#include "collect/small_file.h"
#include "model/cpu_list.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BYTES_OF_ALL_RINGS = 16 << 20,
    LARGEST_RING_BYTES = 4 << 20,
    SMALLEST_WANTED_RING_BYTES = 128 << 10,
    SMALLEST_RING_BYTES = 16 << 10,
    KEEPER_LINGERS_US = 1000000,
    FORMAT_LOST = 1 << 4 /* PERF_FORMAT_LOST, from Linux 6.0 */
};

static struct perf_event_attr common_attributes(const KernelEvents *events) {
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
                                    .read_format = events->counts_losses ? FORMAT_LOST : 0,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

/* A machine with hundreds of CPUs needs more descriptors than the usual limit, which the command must inherit
 * unchanged. So they are kept above it. */
static int move_above_limit(int fd) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)fd < limit.rlim_cur / 2 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) != 0)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
    setrlimit(RLIMIT_NOFILE, &limit);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, int cpu) {
    int fd = (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? fd : move_above_limit(fd);
}

static int open_own_event(const KernelEvents *events, pid_t pid, int cpu) {
    struct perf_event_attr attributes = common_attributes(events);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = attributes.enable_on_exec = attributes.inherit = 1;
    /* sched_switch cannot stand in for these, though it would save a third of the cost: kernels withhold some
     * of its hits without counting them as lost. */
    attributes.context_switch = attributes.task = 1;
    attributes.comm = attributes.comm_exec = attributes.mmap = attributes.mmap2 = 1;
    /* Where it is allowed, time in a system call is charged to the function that made the call. */
    attributes.exclude_kernel = events->access < SCHEDULER_FULL;
    attributes.exclude_hv = attributes.exclude_callchain_kernel = 1;
    attributes.watermark = 1;
    attributes.wakeup_watermark = (uint32_t)(events->ring_bytes / 8);
    if (events->sample_period_ns > 0) {
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
        attributes.sample_period = (uint64_t)events->sample_period_ns;
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes.sample_max_stack = MOST_SAMPLED_FRAMES;
    }
    return open_event(&attributes, pid, cpu);
}

static size_t mapped_bytes(const KernelEvents *events) {
    return events->ring_bytes + (size_t)getpagesize();
}

static void close_rings(KernelEvents *events) {
    for (guint i = 0; i < events->rings->len; i++) {
        const CpuRing *ring = &g_array_index(events->rings, CpuRing, i);
        munmap(ring->page, mapped_bytes(events));
        close(ring->fd);
    }
    g_array_set_size(events->rings, 0);
}

typedef enum Opening {
    OPENED,
    REFUSED, /* errno says why */
    NO_MEMORY
} Opening;

static void note_sampler(KernelEvents *events, int fd) {
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    *idmap_at(&events->samplers, id) = true;
}

static Opening open_ring(KernelEvents *events, int cpu) {
    CpuRing ring = {.cpu = cpu, .fd = open_own_event(events, 0, cpu)};
    if (ring.fd < 0 && errno == EINVAL && events->counts_losses) {
        events->counts_losses = false;
        ring.fd = open_own_event(events, 0, cpu);
    }
    if (ring.fd < 0)
        return REFUSED;
    ring.page = mmap(NULL, mapped_bytes(events), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (ring.page == MAP_FAILED) {
        close(ring.fd);
        return NO_MEMORY;
    }
    note_sampler(events, ring.fd);
    g_array_append_val(events->rings, ring);
    return OPENED;
}

static cpu_set_t online_cpus(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    SmallFile online;
    if (small_file_read(&online, "/sys/devices/system/cpu/online"))
        cpu_list_add(&cpus, online.text);
    else
        sched_getaffinity(0, sizeof cpus, &cpus);
    return cpus;
}

static char *explain_refusal(int number) {
    SmallFile level;
    small_file_read(&level, "/proc/sys/kernel/perf_event_paranoid");
    int64_t paranoia = number_after(level.text, "", 0);
    if (number == EACCES && paranoia > 2)
        return g_strdup_printf("kernel.perf_event_paranoid is %d; for exact times and samples, run "
                               "`sudo sysctl kernel.perf_event_paranoid=2`",
                               (int)paranoia);
    return g_strdup_printf("perf_event_open was refused (%s); for exact times and samples in a container, "
                           "start it with --cap-add PERFMON",
                           g_strerror(number));
}

/* Returns null, or why there are no rings. */
static char *open_rings(KernelEvents *events) {
    cpu_set_t cpus = online_cpus();
    size_t share = (size_t)1 << (g_bit_storage(BYTES_OF_ALL_RINGS / (gulong)MAX(CPU_COUNT(&cpus), 1)) - 1);
    for (events->ring_bytes = CLAMP(share, SMALLEST_WANTED_RING_BYTES, LARGEST_RING_BYTES);
         events->ring_bytes >= (size_t)MAX(SMALLEST_RING_BYTES, getpagesize()); events->ring_bytes /= 2) {
        Opening opening = OPENED;
        for (int cpu = 0; cpu < CPU_SETSIZE && opening == OPENED; cpu++)
            opening = CPU_ISSET(cpu, &cpus) ? open_ring(events, cpu) : OPENED;
        if (opening == OPENED)
            return NULL;
        int number = errno;
        close_rings(events);
        if (opening == REFUSED)
            return explain_refusal(number);
    }
    return g_strdup("no lockable memory is left for the kernel's buffers; raise `ulimit -l`");
}

/* Returns null, or why the tracepoints are out of reach. */
static char *check_full_access(Tracepoints *tracepoints) {
    struct perf_event_attr attributes = {
        .size = sizeof attributes, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    int fd = open_event(&attributes, -1, MAX(sched_getcpu(), 0));
    if (fd < 0)
        return g_strdup("to see wake-ups, other programs and inherited priorities, record as root or with "
                        "CAP_PERFMON");
    close(fd);
    return tracepoints_read(tracepoints)
               ? NULL
               : g_strdup("to see wake-ups, other programs and inherited priorities, mount tracefs on "
                          "/sys/kernel/tracing and make it readable");
}

static bool open_tracepoint(KernelEvents *events, int id, const CpuRing *ring) {
    struct perf_event_attr attributes = common_attributes(events);
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.config = (uint64_t)id;
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_SAMPLE_RAW;
    int fd = open_event(&attributes, -1, ring->cpu);
    if (fd >= 0)
        g_array_append_val(events->tracepoint_fds, fd);
    return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

static void close_tracepoints(KernelEvents *events) {
    for (guint i = 0; i < events->tracepoint_fds->len; i++) {
        ioctl(g_array_index(events->tracepoint_fds, int, i), PERF_EVENT_IOC_DISABLE, 0);
        close(g_array_index(events->tracepoint_fds, int, i));
    }
    g_array_set_size(events->tracepoint_fds, 0);
}

static char *open_tracepoints(KernelEvents *events) {
    for (const int *id = events->tracepoints.ids; id < events->tracepoints.ids + TRACEPOINT_COUNT; id++) {
        for (guint i = 0; *id != 0 && i < events->rings->len; i++) {
            if (open_tracepoint(events, *id, &g_array_index(events->rings, CpuRing, i)))
                continue;
            char *why =
                g_strdup_printf("the scheduler's tracepoints could not be opened (%s); root can open them",
                                g_strerror(errno));
            close_tracepoints(events);
            return why;
        }
    }
    return NULL;
}

static int compare_fds(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static G_NORETURN void keep(GArray *kept, int pipe_end) {
    prctl(PR_SET_NAME, "weft cleanup");
    g_array_append_val(kept, pipe_end);
    g_array_sort(kept, compare_fds);
    unsigned first = 0;
    for (guint i = 0; i <= kept->len; i++) {
        unsigned end = i < kept->len ? (unsigned)g_array_index(kept, int, i) : UINT_MAX;
        if (first < end && syscall(SYS_close_range, first, end - 1, 0) != 0)
            _exit(0);
        first = end + 1;
    }
    if (chdir("/") == 0 && read(pipe_end, &first, 1) == 0)
        g_usleep(KEEPER_LINGERS_US);
    _exit(0);
}

/* The last close of each tracepoint waits some 60 ms for the kernel, and holds up anyone who opens one. So
 * another process holds them too, until a moment after this one is done: by then the next recording of a
 * series has them open. */
static void start_keeper(KernelEvents *events) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (pids_start_helper() == 0)
        keep(events->tracepoint_fds, ends[0]);
    close(ends[0]);
    events->keeper_pipe = ends[1];
}

/* Where /proc belongs to another pid namespace, its numbers name other processes. */
static bool can_poll(void) {
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return self && number_after(self, "", 0) == getpid();
}

static void lower_access(KernelEvents *events, SchedulerAccess access, char *why) {
    if (!why)
        return;
    g_free(events->why_no_more);
    events->why_no_more = why;
    events->access = access;
}

KernelEvents *kernel_events_open(SchedulerAccess most, int64_t sample_period_ns) {
    KernelEvents *events = g_new(KernelEvents, 1);
    *events = (KernelEvents){.access = most,
                             .sample_period_ns = sample_period_ns,
                             .rings = g_array_new(FALSE, FALSE, sizeof(CpuRing)),
                             .tracepoint_fds = g_array_new(FALSE, FALSE, sizeof(int)),
                             .followed_fds = g_array_new(FALSE, FALSE, sizeof(int)),
                             .counts_losses = true,
                             .keeper_pipe = -1};
    if (most < SCHEDULER_FULL)
        events->why_no_more =
            g_strdup_printf("--scheduler=%s asked for no more", scheduler_access_name(most));
    else
        lower_access(events, SCHEDULER_OWN, check_full_access(&events->tracepoints));
    if (events->access >= SCHEDULER_OWN)
        lower_access(events, SCHEDULER_COARSE, open_rings(events));
    if (events->access == SCHEDULER_COARSE && !can_poll())
        lower_access(
            events, SCHEDULER_OFF,
            g_strconcat("/proc is not mounted for this pid namespace, and ", events->why_no_more, NULL));
    if (events->access < SCHEDULER_OWN)
        events->sample_period_ns = 0;
    if (events->access == SCHEDULER_FULL)
        lower_access(events, SCHEDULER_OWN, open_tracepoints(events));
    if (events->access == SCHEDULER_FULL)
        start_keeper(events);
    return events;
}

bool kernel_events_follow(KernelEvents *events, pid_t parent) {
    for (guint i = 0; i < events->rings->len; i++) {
        const CpuRing *ring = &g_array_index(events->rings, CpuRing, i);
        int fd = open_own_event(events, parent, ring->cpu);
        if (fd < 0)
            return false;
        g_array_append_val(events->followed_fds, fd);
        note_sampler(events, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return false;
    }
    return true;
}

void kernel_events_free(KernelEvents *events) {
    for (guint i = 0; i < events->followed_fds->len; i++)
        close(g_array_index(events->followed_fds, int, i));
    g_array_unref(events->followed_fds);
    idmap_clear(&events->samplers);
    close_tracepoints(events);
    close_rings(events);
    if (events->keeper_pipe >= 0)
        close(events->keeper_pipe);
    g_array_unref(events->tracepoint_fds);
    g_array_unref(events->rings);
    g_free(events->why_no_more);
    g_free(events);
}

static int64_t lost_by(int fd) {
    int64_t count_and_lost[2];
    return read(fd, count_and_lost, sizeof count_and_lost) == sizeof count_and_lost ? count_and_lost[1] : 0;
}

int64_t kernel_events_lost(const KernelEvents *events) {
    if (!events->counts_losses)
        return -1;
    int64_t lost = 0;
    for (guint i = 0; i < events->rings->len; i++)
        lost += lost_by(g_array_index(events->rings, CpuRing, i).fd);
    for (guint i = 0; i < events->tracepoint_fds->len; i++)
        lost += lost_by(g_array_index(events->tracepoint_fds, int, i));
    for (guint i = 0; i < events->followed_fds->len; i++)
        lost += lost_by(g_array_index(events->followed_fds, int, i));
    return lost;
}
