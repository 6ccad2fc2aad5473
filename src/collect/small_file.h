/* Reads the short texts of /proc and /sys without allocating, since some are read many times a second. */
#ifndef WEFT_COLLECT_SMALL_FILE_H
#define WEFT_COLLECT_SMALL_FILE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct SmallFile {
    char text[4096];
} SmallFile;

/* Reads the start of the file that the format names. The text is empty if that fails. */
bool small_file_read(SmallFile *file, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The number that is the word at `index`, from 0, of those that follow `label`; or -1. */
int64_t number_after(const char *text, const char *label, int index);

#endif
