/* Tallies a stretch of one thread. This is the profile's hot loop. */
#ifndef WEFT_ANALYSIS_PROFILE_PROFILE_PASS_H
#define WEFT_ANALYSIS_PROFILE_PROFILE_PASS_H

#include "analysis/profile/profile.h"

/* Each piece tallies the time that falls in it, and counts the spans that end in it. */
typedef struct Piece {
    const TraceThread *thread;
    int64_t from_ns;
    int64_t to_ns;    /* included */
    gboolean is_last; /* of its thread; otherwise the next begins a nanosecond later */
} Piece;

/* What one worker has tallied. */
typedef struct ProfilePart {
    Tallies by_name; /* may be left empty */
    Tallies by_path;
    uint64_t elapsed_ns; /* its pieces so far, laid end to end */
} ProfilePart;

void profile_tally_piece(const Analysis *analysis, const Profile *profile, const Piece *piece,
                         ProfilePart *part);

#endif
