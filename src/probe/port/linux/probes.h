/* The recorder's side of weft.h. */
#ifndef WEFT_PROBE_PROBES_H
#define WEFT_PROBE_PROBES_H

#include <weft.h>

/* The preloaded library exports a pointer to its probes under this name, so that a process has one
 * recorder however many copies of libweft it links. */
#define PRELOADED_PROBES weft_preloaded_probes

extern __attribute__((visibility("hidden"))) const struct weft_probes weft_probe_table;

#endif
