/* Sets of CPUs in the kernel's notation, such as "0-3,8". */
#ifndef WEFT_MODEL_CPU_LIST_H
#define WEFT_MODEL_CPU_LIST_H

#include <sched.h>

/* Adds the CPUs of `text` to `cpus`, up to the first thing that is not a list. */
void cpu_list_add(cpu_set_t *cpus, const char *text);

/* To be freed. */
char *cpu_list_text(const cpu_set_t *cpus);

#endif
