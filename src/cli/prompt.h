/* Reads lines from a person at a terminal, with editing and a history that lasts for the prompt's life. */
#ifndef WEFT_CLI_PROMPT_H
#define WEFT_CLI_PROMPT_H

#include <glib.h>

typedef struct Prompt Prompt;

Prompt *prompt_new(void);
void prompt_free(Prompt *prompt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prompt, prompt_free)

/* A line that lasts until the next call. Null at the end of the input, or with `interrupted` set after a
 * signal. */
const char *prompt_read(Prompt *prompt, const char *label, gboolean *interrupted);

void prompt_remember(Prompt *prompt, const char *entry);

#endif
