/* The table `params`. */
#include "analysis/sources.h"
#include "model/text.h"

static const Column columns[] = {{"name", UNIT_TEXT}, {"value", UNIT_REAL}};

static Rows *open_params(Analysis *analysis, const Selection *selection) {
    (void)selection;
    Table *table = TABLE_NEW(columns);
    for (guint i = 0; i < analysis->trace->params->len; i++) {
        const Param *param = &g_array_index(analysis->trace->params, Param, i);
        TABLE_ADD(table, text_value(param->name), real_value(real_of_bits((uint64_t)param->bits)));
    }
    return rows_of_table(table, TRUE);
}

const Source params_source = {"params", columns, G_N_ELEMENTS(columns), NULL, NULL, open_params};
