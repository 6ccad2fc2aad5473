/* Writes MPI's starts and finishes as OTF2's events, a thread after another. */
#ifndef WEFT_EXPORT_OTF2_TRAFFIC_H
#define WEFT_EXPORT_OTF2_TRAFFIC_H

#include "analysis/mpi/mpi_world.h"
#include "import/otf2/library.h"
#include "store/walker.h"

/* A rank's number in the archive is its index in the MpiWorld, and so is a communicator's. */
typedef struct TrafficWriter TrafficWriter;

TrafficWriter *traffic_writer_new(Analysis *analysis);
void traffic_writer_free(TrafficWriter *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrafficWriter, traffic_writer_free)

/* The ranks in a communicator, as uint64_t and in its order. */
const GArray *traffic_writer_members(const TrafficWriter *traffic, uint32_t communicator);

void traffic_writer_begin_thread(TrafficWriter *traffic, OTF2_EvtWriter *writer);

/* Before every step, since a call's start is written only once it is clear that MPI did not refuse it. */
void traffic_writer_look_ahead(TrafficWriter *traffic, const Step *next);

/* For a step of OPS_MPI: after its region is entered, or before it is left. */
void traffic_writer_add(TrafficWriter *traffic, const Step *step);

#endif
