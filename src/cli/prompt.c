#include "cli/prompt.h"

#include <errno.h>
#include <histedit.h>
#include <unistd.h>

enum {
    HISTORY_ENTRIES = 1000
};

struct Prompt {
    EditLine *editor;
    History *history;
    const char *label;
    FILE *out;
};

static const char *label_of(EditLine *editor) {
    Prompt *prompt;
    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt->label;
}

Prompt *prompt_new(void) {
    Prompt *prompt = g_new(Prompt, 1);
    /* Results that go to a file must not have the prompt among them. */
    FILE *out = isatty(STDOUT_FILENO) ? stdout : stderr;
    *prompt = (Prompt){el_init("weft", stdin, out, stderr), history_init(), "", out};
    history(prompt->history, &(HistEvent){0}, H_SETSIZE, HISTORY_ENTRIES);
    el_set(prompt->editor, EL_CLIENTDATA, prompt);
    el_set(prompt->editor, EL_PROMPT, label_of);
    el_set(prompt->editor, EL_EDITOR, "emacs");
    el_set(prompt->editor, EL_SIGNAL, 1);
    el_set(prompt->editor, EL_HIST, history, prompt->history);
    el_source(prompt->editor, NULL);
    return prompt;
}

void prompt_free(Prompt *prompt) {
    el_end(prompt->editor);
    history_end(prompt->history);
    g_free(prompt);
}

const char *prompt_read(Prompt *prompt, const char *label, gboolean *interrupted) {
    prompt->label = label;
    int length;
    fflush(stdout);
    const char *line = el_gets(prompt->editor, &length);
    *interrupted = !line && length < 0 && errno == EINTR;
    if (!line)
        fputc('\n', prompt->out);
    return line;
}

void prompt_remember(Prompt *prompt, const char *entry) {
    g_autofree char *stripped = g_strstrip(g_strdup(entry));
    if (*stripped)
        history(prompt->history, &(HistEvent){0}, H_ENTER, stripped);
}
