/* What a trace's sites, objects and threads are called. The texts last as long as the trace. Thread-safe. */
#ifndef WEFT_STORE_NAMES_H
#define WEFT_STORE_NAMES_H

#include "store/trace.h"

gboolean site_has_place(const Site *site);

/* "function (file:line)", or "module+0xoffset" without debug information; null if the place is unknown. */
const char *trace_site_place(Trace *trace, uint32_t site);

/* Appends that place, or with `always_function` the label below, without keeping it. FALSE if it is unknown.
 */
gboolean site_append_place(GString *out, const Site *site, gboolean always_function);

/* The same for prose: it has the function's name even without debug information, and is never null. */
const char *trace_site_label(Trace *trace, uint32_t site);

/* The name of a region, function or call. */
const char *trace_site_name(Trace *trace, uint32_t site);

/* The name that the program gave it, its symbol or path, or else its kind and where it was first used. */
const char *trace_object_name(Trace *trace, uint32_t object);

/* A copy of the text, at one address for all equal texts. */
const char *trace_intern(Trace *trace, const char *text);

const char *object_kind_name(WireObjectKind kind);

#endif
