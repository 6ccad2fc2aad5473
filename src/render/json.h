/* Tables and reports as JSON, streamed. Text that is not UTF-8 gets replacement characters. */
#ifndef WEFT_RENDER_JSON_H
#define WEFT_RENDER_JSON_H

#include "model/report.h"
#include "model/units.h"

#include <stdio.h>
#include <yajl/yajl_gen.h>

/* Free it with yajl_gen_free. */
yajl_gen json_new(FILE *out);

void json_text(yajl_gen json, const char *text);
void json_value(yajl_gen json, Value value);

/* An object with a member for each column. */
void json_row(yajl_gen json, const Column *columns, size_t column_count, const Value *row);

/* A member named after the report: an object with its values, its tables and its lines. */
void json_report(yajl_gen json, const Report *report);

/* The shortest of the usual spellings that reads back as the same number. */
ShortText real_text(double real);

#endif
