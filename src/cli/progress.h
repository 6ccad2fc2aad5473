/* A line on the terminal that shows how much has been read, once work has lasted a second. Where standard
 * error is no terminal these do nothing. They belong to the main thread. */
#ifndef WEFT_CLI_PROGRESS_H
#define WEFT_CLI_PROGRESS_H

/* `doing` is as in "working out the profile", and is copied. If the line is already due, only its words
 * change. */
void progress_start(const char *doing);

/* Erases the line. */
void progress_stop(void);

/* The same, unless standard output is a file: a pipe may well lead to a pager on the same terminal. */
void progress_stop_for_output(void);

#endif
