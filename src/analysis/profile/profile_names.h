/* Chooses the numbers of a profile's names and paths. */
#ifndef WEFT_ANALYSIS_PROFILE_PROFILE_NAMES_H
#define WEFT_ANALYSIS_PROFILE_PROFILE_NAMES_H

#include "analysis/profile/profile.h"

/* Numbers them in the order of their first use. */
ProfileNames profile_names(const Trace *trace);
void profile_names_clear(ProfileNames *names);

/* Numbers the names anew and starts the paths afresh, with those first that are most often on a stack. */
void profile_rank_by_sampling(const Analysis *analysis, Profile *profile);

#endif
