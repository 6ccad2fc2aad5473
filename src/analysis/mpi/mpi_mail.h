/* The first of the two passes over MPI's events. Each rank writes to its peers when it started its end of
 * each message, and to each communicator when it came to each collective. From those, the communicator writes
 * back who came last. The second pass (mpi_pass.h) reads a rank's events again beside its mail.
 *
 * So a rank is only ever read by itself, in one go, and nothing depends on the ranks' clocks agreeing.
 */
#ifndef WEFT_ANALYSIS_MPI_MPI_MAIL_H
#define WEFT_ANALYSIS_MPI_MPI_MAIL_H

#include "analysis/mpi/mpi_letters.h"
#include "analysis/mpi/mpi_reader.h"

typedef struct Mail {
    const MpiWorld *world;
    Post *post;
    IdMap cancelled; /* by letter_key, the flags of each send that was cancelled or refused */
    uint64_t
        operations;     /* that all ranks finished, and their calls that may have waited for something else */
    double waiting_ns;  /* in all the calls that may have waited */
    uint64_t wildcards; /* receives and probes that left the source or the tag open */
} Mail;

/* It lasts as long as the Analysis. A member of a team has the mail of its own ranks only. */
const Mail *mail_of(Analysis *analysis);

typedef enum Mailbag {
    BAG_OF_SENDS,    /* a rank's, from those that sent to it */
    BAG_OF_RECEIVES, /* a rank's, from those that received from it */
    BAG_OF_ARRIVALS, /* a communicator's, from its members; the tag is 1 for the root */
    BAG_OF_ROUNDS    /* for each collective, the root's arrival if it was seen, and then the last */
} Mailbag;

/* In BAG_OF_ROUNDS, the tag of the root's letter. That of the other is how many arrived. */
enum {
    TAG_OF_ROOT = -1
};

static inline size_t mail_address(const MpiWorld *world, Mailbag bag, uint32_t owner) {
    return bag < BAG_OF_ARRIVALS ? 2 * (size_t)owner + bag
                                 : 2 * ((size_t)world->ranks->len + owner) + bag - BAG_OF_ARRIVALS;
}

static inline Letter letter_of(const Operation *operation) {
    const Party *start = &operation->start;
    return (Letter){
        operation->serial, operation->communicator, operation->tag, start->thread->index, start->site,
        start->time,       start->ordinal};
}

static inline uint64_t letter_key(const Letter *letter) {
    return (uint64_t)letter->thread << 40 ^ letter->ordinal;
}

#endif
