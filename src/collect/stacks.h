/* Turns sampled addresses into sites, through what each program has mapped. One thread uses all of this. */
#ifndef WEFT_COLLECT_STACKS_H
#define WEFT_COLLECT_STACKS_H

#include "collect/catalog.h"

typedef struct Stacks Stacks;

typedef struct MappedCode {
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    uint64_t inode;
    const char *path;
} MappedCode;

Stacks *stacks_new(Catalog *catalog);
void stacks_free(Stacks *stacks);

/* `*mappings` is one program's, and null at first. A copy made by g_array_copy serves its forked child. */
void stacks_map(Stacks *stacks, GArray **mappings, const MappedCode *code);

/* Gives the sites of a call chain, innermost first, and returns how many: at least 1, and at most `most`. */
uint32_t stacks_resolve(Stacks *stacks, const GArray *mappings, const uint64_t *chain, size_t count,
                        uint64_t *sites, uint32_t most);

#endif
