/* Weft's probes. */
#include <weft.h>

#define PROBE_BEGIN(region) WEFT_BEGIN("region " #region)
#define PROBE_END() WEFT_END()
#define PROBE_NOTE WEFT_NOTE
