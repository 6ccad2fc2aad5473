/* No probes: for the untraced loops, and for the tracers that need none. */
#define PROBE_BEGIN(region) BARRIER()
#define PROBE_END() BARRIER()
