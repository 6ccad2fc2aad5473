/* Finds the other end of each of one rank's operations in its mail.
 *
 * Letters are read as they are asked for. It holds only those that were passed on the way to a later one.
 */
#ifndef WEFT_ANALYSIS_MPI_MPI_INBOX_H
#define WEFT_ANALYSIS_MPI_MPI_INBOX_H

#include "analysis/mpi/mpi_mail.h"

typedef struct Inbox Inbox;

Inbox *inbox_new(const Mail *mail, uint32_t rank);
void inbox_free(Inbox *inbox);

/* Each of these gives a Party without a thread if the trace has none. */

/* When the receive was posted that took a send. Ask about each send once, in the order of their starts. */
Party inbox_receive_of(Inbox *inbox, const Operation *send);

/* When the message was sent that a receive took, or a probe saw. If it is found, `*bytes` becomes its length,
 * of which a receive may have taken or reported less. */
Party inbox_send_of(Inbox *inbox, const Operation *receive, int64_t *bytes);

typedef struct Meeting {
    Party last;
    Party root;
    uint32_t arrivals;
} Meeting;

/* Ask about a communicator's collectives in their order. */
Meeting inbox_meeting_of(Inbox *inbox, const Operation *collective);

#endif
