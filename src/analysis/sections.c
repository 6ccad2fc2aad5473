#include "analysis/sections.h"

#define X(name, purpose) {#name, name##_section},
const Section report_sections[] = {SECTIONS(X){NULL, NULL}};
#undef X

const Section *section_named(const char *name) {
    for (const Section *section = report_sections; section->name; section++) {
        if (strcmp(name, section->name) == 0)
            return section;
    }
    return NULL;
}
