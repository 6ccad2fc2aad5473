/* Follows the tasks through the kernel's records, and writes their scheduler and sample lanes. */
#ifndef WEFT_COLLECT_SWITCHES_H
#define WEFT_COLLECT_SWITCHES_H

#include "collect/catalog.h"
#include "collect/rings.h"
#include "collect/tasks.h"

typedef struct Switches Switches;

Switches *switches_new(const KernelEvents *events, Rings *rings, Tasks *tasks, Catalog *catalog);
void switches_free(Switches *switches);

/* Reads everything that happened before this call. */
void switches_drain(Switches *switches);

#endif
