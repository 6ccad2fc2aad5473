/* Decides what a recording keeps and when its program runs. It sits between the collector and the file:
 *
 *     collector -> miss watch -> pauses left out -> ring -> file
 *
 * and acts on orders from control.h, on the program's alerts and on its own timers. One thread uses it.
 */
#ifndef WEFT_RUN_STEERING_H
#define WEFT_RUN_STEERING_H

#include "collect/collector.h"
#include "run/recording.h"
#include "run/stopping.h"

typedef struct Steering Steering;

/* `file_fd` names the recording to control.h. */
Steering *steering_new(const RecordingOptions *options, Pool *pool, Sink *file, int file_fd);
void steering_free(Steering *steering);

/* For the collector to write to. */
Sink *steering_sink(Steering *steering);

/* Call it once the command has been started. `ranks` is as for stopper_new. */
void steering_start(Steering *steering, Collector *collector, const LaunchedRanks *ranks);

/* One round of collector_work, and whatever follows from it. False once --duration is over. */
bool steering_work(Steering *steering);

/* Ends a pause or a step, if there is one. */
void steering_resume(Steering *steering);

/* Lets the program go on, and takes no more orders. Call it before collector_finish. */
void steering_stop(Steering *steering);

/* Call it after collector_finish. Returns false if the file ends before the run did, since the ring was saved
 * earlier and nothing has called for it since. */
bool steering_finish(Steering *steering, bool ended_badly);

#endif
