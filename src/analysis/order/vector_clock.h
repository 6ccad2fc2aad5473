/* Vector clocks, as trees that share their equal parts.
 *
 * So a copy is a pointer, a join visits only the parts that differ, and thousands of threads that have met at
 * a barrier have one clock between them. Null is the clock that is 0 everywhere. A variable owns a reference
 * to its clock, and all clocks that share parts belong to one thread.
 */
#ifndef WEFT_ANALYSIS_ORDER_VECTOR_CLOCK_H
#define WEFT_ANALYSIS_ORDER_VECTOR_CLOCK_H

#include <stdint.h>

typedef struct VectorClock VectorClock;

VectorClock *vector_clock_ref(VectorClock *clock);
void vector_clock_unref(void *clock);

uint32_t vector_clock_get(const VectorClock *clock, uint32_t slot);

/* The epoch must be no lower than the slot's present one. */
void vector_clock_set(VectorClock **clock, uint32_t slot, uint32_t epoch);

/* Raises each slot of `*clock` to at least that of `other`. */
void vector_clock_join(VectorClock **clock, VectorClock *other);

#endif
