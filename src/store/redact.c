#include "store/redact.h"

void trace_redact(Trace *trace) {
    for (guint i = 0; i < trace->processes->len; i++) {
        Process *process = trace->processes->pdata[i];
        process->command = process->name;
    }
    for (guint i = 0; i < trace->sites->len; i++) {
        Site *site = trace->sites->pdata[i];
        if (site && site->op == OP_OUTSIDER)
            site->name = "(not traced)";
    }
    Fact *command = (Fact *)trace_fact(trace, FACT_COMMAND);
    if (command)
        command->text =
            g_string_chunk_insert_len(trace->texts, command->text, (gssize)strcspn(command->text, " "));
}
