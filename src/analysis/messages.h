/* What the table and the section `messages` share. */
#ifndef WEFT_ANALYSIS_MESSAGES_H
#define WEFT_ANALYSIS_MESSAGES_H

#include "analysis/matcher.h"

/* The next message that is under way in the window and has a selected thread at either end, or null. */
const Message *next_selected_message(Matcher *matcher, const Selection *selection);

const char *message_channel_name(Trace *trace, const Message *message);

#endif
