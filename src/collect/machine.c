#include "collect/machine.h"

#include "collect/cgroup.h"
#include "collect/small_file.h"
#include "model/cpu_list.h"
#include "model/scheduler.h"

#include <unistd.h>

typedef struct CpuTimes {
    int64_t busy_ns;
    int64_t stolen_ns;
} CpuTimes;

struct Machine {
    Sink *sink;
    cpu_set_t cpus;
    CpuTimes at_start;
    char *membership; /* the text of /proc/PID/cgroup */
    char *limiter;    /* the folder of the cgroup with the tightest quota, or null */
    int64_t quota_millicpus;
    int64_t throttled_at_start_ns;
};

static CpuTimes read_cpu_times(const cpu_set_t *cpus) {
    enum {
        USER = 1,
        NICE,
        SYSTEM,
        INTERRUPTS = 6,
        SOFT_INTERRUPTS,
        STOLEN
    };
    static const int busy_columns[] = {USER, NICE, SYSTEM, INTERRUPTS, SOFT_INTERRUPTS};
    const int64_t tick_ns = 1000000000 / sysconf(_SC_CLK_TCK);
    CpuTimes times = {0};
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/stat", &text, NULL, NULL);
    for (const char *line = text; line && (line = strstr(line, "\ncpu")); line++) {
        int64_t cpu = number_after(line, "cpu", 0);
        if (cpu < 0 || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, cpus))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(busy_columns); i++)
            times.busy_ns += number_after(line, "cpu", busy_columns[i]) * tick_ns;
        times.stolen_ns += number_after(line, "cpu", STOLEN) * tick_ns;
    }
    return times;
}

/* Returns 0 for no limit. */
static int64_t read_quota_millicpus(const char *folder) {
    SmallFile file;
    bool is_version_2 = small_file_read(&file, "%s/cpu.max", folder);
    if (!is_version_2)
        small_file_read(&file, "%s/cpu.cfs_quota_us", folder);
    int64_t quota_us = number_after(file.text, "", 0);
    if (quota_us <= 0)
        return 0;
    if (!is_version_2)
        small_file_read(&file, "%s/cpu.cfs_period_us", folder);
    int64_t period_us = number_after(file.text, "", is_version_2);
    return period_us > 0 ? MAX(quota_us * 1000 / period_us, 1) : 0;
}

static int64_t read_throttled_ns(const char *folder) {
    SmallFile file;
    small_file_read(&file, "%s/cpu.stat", folder);
    return MAX(number_after(file.text, "throttled_usec", 0) * 1000,
               number_after(file.text, "throttled_time", 0));
}

void machine_follow(Machine *machine, pid_t pid) {
    SmallFile membership;
    if (!small_file_read(&membership, "/proc/%d/cgroup", pid) ||
        g_strcmp0(membership.text, machine->membership) == 0)
        return;
    g_free(machine->membership);
    machine->membership = g_strdup(membership.text);
    g_autofree char *old_limiter = machine->limiter;
    machine->limiter =
        cgroup_tightest(membership.text, "cpu", read_quota_millicpus, &machine->quota_millicpus);
    /* Under version 1, a process that has ended is shown in the root. */
    if (!machine->limiter)
        machine->limiter = g_steal_pointer(&old_limiter);
    else if (g_strcmp0(old_limiter, machine->limiter) != 0)
        machine->throttled_at_start_ns = read_throttled_ns(machine->limiter);
}

static void record_identity(Sink *sink) {
    SmallFile boot;
    g_autofree char *time_namespace = g_file_read_link("/proc/self/ns/time", NULL);
    if (!small_file_read(&boot, "/proc/sys/kernel/random/boot_id"))
        return;
    g_autofree char *identity = g_strconcat(boot.text, g_get_host_name(), time_namespace, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    sink_fact(sink, FACT_MACHINE, sysconf(_SC_NPROCESSORS_CONF), digest);
}

Machine *machine_new(Sink *sink) {
    record_identity(sink);
    Machine *machine = g_new0(Machine, 1);
    machine->sink = sink;
    sched_getaffinity(0, sizeof machine->cpus, &machine->cpus);
    g_autofree char *affinity = cpu_list_text(&machine->cpus);
    sink_fact(sink, FACT_AFFINITY, CPU_COUNT(&machine->cpus), affinity);
    machine->at_start = read_cpu_times(&machine->cpus);
    machine_follow(machine, getpid());
    return machine;
}

void machine_free(Machine *machine) {
    g_free(machine->membership);
    g_free(machine->limiter);
    g_free(machine);
}

void machine_record(Machine *machine) {
    CpuTimes times = read_cpu_times(&machine->cpus);
    sink_fact(machine->sink, FACT_MACHINE_BUSY, times.busy_ns - machine->at_start.busy_ns, NULL);
    sink_fact(machine->sink, FACT_STOLEN, times.stolen_ns - machine->at_start.stolen_ns, NULL);
    if (!machine->limiter)
        return;
    sink_fact(machine->sink, FACT_QUOTA, machine->quota_millicpus, NULL);
    int64_t throttled_ns = read_throttled_ns(machine->limiter) - machine->throttled_at_start_ns;
    if (throttled_ns >= 0)
        sink_fact(machine->sink, FACT_THROTTLED, throttled_ns, NULL);
}
