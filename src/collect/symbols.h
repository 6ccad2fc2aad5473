/* Names and source lines for addresses in ELF files. A Symbols belongs to one thread. */
#ifndef WEFT_COLLECT_SYMBOLS_H
#define WEFT_COLLECT_SYMBOLS_H

#include "wire/event.h"

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Symbols Symbols;

/* The file at `path` is used only if it has this build id, in hexadecimal; "" accepts any. */
typedef struct ModuleFile {
    const char *path;
    const char *build_id;
} ModuleFile;

/* Each text is owned, and null where it is unknown. */
typedef struct SourcePlace {
    char *function;
    char *file;
    int line;
} SourcePlace;

/* As ModuleFile has it. The caller frees it; it is empty if `length` is not above 0. */
static inline char *build_id_text(const void *bits, ssize_t length) {
    GString *text = g_string_new(NULL);
    for (ssize_t i = 0; i < length; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bits)[i]);
    return g_string_free(text, FALSE);
}

Symbols *symbols_new(void);
void symbols_free(Symbols *symbols);

/* Opens a module now, in case it is deleted or replaced before it is needed. */
void symbols_open(Symbols *symbols, const ModuleFile *module);

/* The demangled name of the function or variable at an address, or null. */
char *symbols_name(Symbols *symbols, const ModuleFile *module, uint64_t address, uint64_t *offset);

/* Code that was inlined is attributed to the line that called it: always for a sample, and otherwise if it
 * comes from a system header. */
SourcePlace symbols_place(Symbols *symbols, const ModuleFile *module, uint64_t address, WireOp op);

/* Completes a site's name that ends in " at " with its place, and returns null for any other. */
char *name_with_place(const char *name, const SourcePlace *place, const ModuleFile *module, uint64_t address);

void source_place_clear(SourcePlace *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourcePlace, source_place_clear)

#endif
