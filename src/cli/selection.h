/* The options with which every reading command selects a part of a trace. */
#ifndef WEFT_CLI_SELECTION_H
#define WEFT_CLI_SELECTION_H

#include "analysis/analysis.h"
#include "analysis/events/choice.h"

extern const GOptionEntry selection_options[];

gboolean selection_is_corrected(void);

/* An analysis of what those options select. */
Analysis *selection_analysis(Trace *trace, GError **error);

/* Their lists as they were given, for a command that follows a growing trace. */
gboolean selection_choice(const Trace *trace, Choice *choice, GError **error);

#endif
