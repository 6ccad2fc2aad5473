#include "model/cpu_list.h"

#include <glib.h>

void cpu_list_add(cpu_set_t *cpus, const char *text) {
    for (char *end; g_ascii_isdigit(*text); text = end + (*end == ',')) {
        guint64 first = g_ascii_strtoull(text, &end, 10);
        guint64 last = *end == '-' ? g_ascii_strtoull(end + 1, &end, 10) : first;
        for (guint64 cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

char *cpu_list_text(const cpu_set_t *cpus) {
    GString *text = g_string_new(NULL);
    for (int cpu = 0, left = CPU_COUNT(cpus); left > 0; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        g_string_append_printf(text, "%s%d", text->len ? "," : "", first);
        if (cpu > first)
            g_string_append_printf(text, "-%d", cpu);
        left -= cpu - first + 1;
    }
    return g_string_free(text, FALSE);
}
