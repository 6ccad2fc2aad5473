/* Finds out what this machine lets Weft do. It records a trial run, and takes what that shows for the truth.
 */
#ifndef WEFT_RUN_CHECKUP_H
#define WEFT_RUN_CHECKUP_H

#include <glib.h>

/* `weft doctor` with this option calls checkup_be_subject, and is the program of the trial. */
#define CHECKUP_SUBJECT_OPTION "be-traced"

typedef enum Health {
    HEALTH_OK,
    HEALTH_LIMITED,
    HEALTH_BROKEN /* nothing can be recorded */
} Health;

typedef struct Check {
    const char *name;
    Health health;
    char *found;
    const char *fix; /* static; null if none is needed, or `found` has it */
} Check;

/* An array of Check, which owns their texts. */
GArray *checkup_run(void);

void checkup_be_subject(void);

#endif
