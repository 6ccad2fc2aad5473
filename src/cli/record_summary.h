/* The few lines with which `weft record` ends. */
#ifndef WEFT_CLI_RECORD_SUMMARY_H
#define WEFT_CLI_RECORD_SUMMARY_H

void record_summary(const char *path);

#endif
