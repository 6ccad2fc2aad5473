/* LTTng-UST's formatted lines, which like Weft's notes need no declaration. */
#include "probes/none.h"

#include <lttng/tracef.h>

#define PROBE_NOTE lttng_ust_tracef
