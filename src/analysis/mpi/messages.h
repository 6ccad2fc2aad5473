/* What the table and the section `messages` share. */
#ifndef WEFT_ANALYSIS_MPI_MESSAGES_H
#define WEFT_ANALYSIS_MPI_MESSAGES_H

#include "analysis/analysis.h"
#include "analysis/io/matcher.h"

/* The next message that is under way in the window and has a selected thread at either end, or null. */
const Message *next_selected_message(Matcher *matcher, const Selection *selection);

const char *message_channel_name(Trace *trace, const Message *message);

/* MPI's messages, a receiving rank after another. They are matched by their order alone, so their times may
 * come from clocks that disagree. */
typedef struct MpiMessages MpiMessages;

MpiMessages *mpi_messages_new(Analysis *analysis);
void mpi_messages_free(MpiMessages *messages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MpiMessages, mpi_messages_free)

/* As matcher_next. */
const Message *mpi_messages_next(MpiMessages *messages);

#endif
