/* Extra-P's JSON formats: nested by region and metric, tied together by ids, or a measurement on each line.
 */
#include "model/error.h"
#include "model/idmap.h"
#include "scaling/readers.h"

#include <math.h>
#include <yajl/yajl_tree.h>

enum {
    DEEPEST_NESTING = 64
};

typedef struct yajl_val_s Json;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, yajl_tree_free)

static Json *member(Json *object, const char *key, yajl_type type) {
    return object ? yajl_tree_get(object, (const char *[]){key, NULL}, type) : NULL;
}

static size_t length(Json *array) {
    return YAJL_IS_ARRAY(array) ? array->u.array.len : 0;
}

static Json *item(Json *array, size_t index) {
    return array->u.array.values[index];
}

static const char *text_or(Json *object, const char *key, const char *otherwise) {
    Json *text = member(object, key, yajl_t_string);
    return text ? g_strstrip(text->u.string) : otherwise;
}

static gboolean read_number(Json *json, const char *what, double *number, GError **error) {
    char *end = NULL;
    const char *text = YAJL_IS_NUMBER(json) ? json->u.number.r : YAJL_IS_STRING(json) ? json->u.string : "";
    *number = g_ascii_strtod(text, &end);
    return (*text && !*end) || fail(error, "%s is missing, or not a number", what);
}

/* `values` is a number or a list of them. */
static gboolean add_values(Measurements *measurements, const char *region, const char *metric,
                           const double *at, Json *values, GError **error) {
    for (size_t i = 0; i < (YAJL_IS_ARRAY(values) ? length(values) : 1); i++) {
        double value;
        if (!read_number(YAJL_IS_ARRAY(values) ? item(values, i) : values, "a value", &value, error) ||
            !measurements_add(measurements, region, metric, at, value, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_series(Measurements *measurements, const char *region, const char *metric, Json *points,
                            GError **error) {
    if (!YAJL_IS_ARRAY(points))
        return fail(error, "it is not a list of points");
    for (size_t i = 0; i < length(points); i++) {
        Json *point = member(item(points, i), "point", yajl_t_array);
        double at[MOST_PARAMETERS];
        if (length(point) != measurements->parameters->len)
            return fail(error, "a point has %zu coordinates, for %u parameters", length(point),
                        measurements->parameters->len);
        for (size_t parameter = 0; parameter < length(point); parameter++) {
            if (!read_number(item(point, parameter), "a coordinate", &at[parameter], error))
                return FALSE;
        }
        if (!add_values(measurements, region, metric, at, member(item(points, i), "values", yajl_t_any),
                        error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_nested(Json *regions, Measurements *measurements, GError **error) {
    for (size_t region = 0; region < regions->u.object.len; region++) {
        Json *metrics = regions->u.object.values[region];
        if (!YAJL_IS_OBJECT(metrics))
            return fail(error, "'%s' is not an object of metrics", regions->u.object.keys[region]);
        for (size_t metric = 0; metric < metrics->u.object.len; metric++) {
            const char *names[] = {regions->u.object.keys[region], metrics->u.object.keys[metric]};
            if (!read_series(measurements, names[0], names[1], metrics->u.object.values[metric], error)) {
                g_prefix_error(error, "the metric '%s' of '%s': ", names[1], names[0]);
                return FALSE;
            }
        }
    }
    return TRUE;
}

#define NO_ID UINT64_MAX

/* 1, 1.0 and "1" are the same. */
static uint64_t id_of(Json *object, const char *key) {
    double id;
    return read_number(member(object, key, yajl_t_any), key, &id, NULL) && fabs(id) < 0x1p53 &&
                   id == floor(id)
               ? (uint64_t)(int64_t)id << 1
               : NO_ID;
}

static IdMap index_by_id(Json *root, const char *key) {
    IdMap index = {0};
    Json *list = member(root, key, yajl_t_array);
    for (size_t i = 0; i < length(list); i++) {
        if (id_of(item(list, i), "id") != NO_ID)
            idmap_set_pointer(&index, id_of(item(list, i), "id"), item(list, i));
    }
    return index;
}

static gboolean read_coordinate(Json *coordinate, Json *parameters, double *at, GError **error) {
    Json *pairs = member(coordinate, "parameter_value_pairs", yajl_t_array);
    for (size_t parameter = 0; parameter < length(parameters); parameter++) {
        Json *value = NULL;
        uint64_t id = id_of(item(parameters, parameter), "id");
        for (size_t i = 0; id != NO_ID && i < MIN(length(pairs), MOST_PARAMETERS); i++) {
            if (id_of(item(pairs, i), "parameter_id") == id)
                value = member(item(pairs, i), "parameter_value", yajl_t_any);
        }
        if (!read_number(value, "its coordinate", &at[parameter], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_by_ids(Json *root, Json *list, Measurements *measurements, GError **error) {
    g_auto(IdMap) regions = index_by_id(root, "callpaths");
    g_auto(IdMap) metrics = index_by_id(root, "metrics");
    g_auto(IdMap) coordinates = index_by_id(root, "coordinates");
    for (size_t i = 0; i < length(list); i++) {
        Json *measurement = item(list, i);
        const char *region =
            text_or(idmap_get_pointer(&regions, id_of(measurement, "callpath_id")), "name", NULL);
        const char *metric =
            text_or(idmap_get_pointer(&metrics, id_of(measurement, "metric_id")), "name", NULL);
        double at[MOST_PARAMETERS];
        if (!region || !metric)
            return fail(error, "measurement %zu has an unknown callpath_id or metric_id", i + 1);
        if (!read_coordinate(idmap_get_pointer(&coordinates, id_of(measurement, "coordinate_id")),
                             member(root, "parameters", yajl_t_array), at, error) ||
            !add_values(measurements, region, metric, at, member(measurement, "value", yajl_t_any), error)) {
            g_prefix_error(error, "measurement %zu: ", i + 1);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_line(Json *line, Measurements *measurements, GError **error) {
    Json *given = member(line, "params", yajl_t_object);
    if (!given)
        return fail(error,
                    "it has neither \"measurements\" nor \"params\", so it is not in a format of Extra-P");
    for (size_t i = measurements->series->len ? given->u.object.len : measurements->parameters->len;
         i < given->u.object.len; i++) {
        if (!measurements_add_parameter(measurements, given->u.object.keys[i], error))
            return FALSE;
    }
    if (given->u.object.len != measurements->parameters->len)
        return fail(error, "its parameters differ from those of the first line");
    double at[MOST_PARAMETERS];
    for (guint i = 0; i < measurements->parameters->len; i++) {
        const char *name = measurements->parameters->pdata[i];
        if (!read_number(member(given, name, yajl_t_any), name, &at[i], error))
            return FALSE;
    }
    return add_values(measurements, text_or(line, "callpath", "<root>"), text_or(line, "metric", ""), at,
                      member(line, "value", yajl_t_any), error);
}

static gboolean read_list_of_lines(Json *list, Measurements *measurements, GError **error) {
    for (size_t i = 0; i < length(list); i++) {
        if (!read_line(item(list, i), measurements, error)) {
            g_prefix_error(error, "measurement %zu: ", i + 1);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_document(Json *root, Measurements *measurements, GError **error) {
    if (YAJL_IS_ARRAY(root))
        return read_list_of_lines(root, measurements, error);
    Json *all = member(root, "measurements", yajl_t_any);
    if (!all)
        return read_line(root, measurements, error);
    Json *parameters = member(root, "parameters", yajl_t_array);
    for (size_t i = 0; i < length(parameters); i++) {
        Json *parameter = item(parameters, i);
        const char *name = YAJL_IS_STRING(parameter) ? parameter->u.string : text_or(parameter, "name", NULL);
        if (!name)
            return fail(error, "parameter %zu has no name", i + 1);
        if (!measurements_add_parameter(measurements, name, error))
            return FALSE;
    }
    return YAJL_IS_OBJECT(all) ? read_nested(all, measurements, error)
                               : read_by_ids(root, all, measurements, error);
}

/* Where the object that starts here ends, or null if it is too deep for a parser that recurses. */
static char *end_of_object(char *text, size_t *line) {
    gboolean in_string = FALSE;
    for (int depth = 0; *text; text++) {
        *line += *text == '\n';
        if (*text == '"')
            in_string = !in_string;
        else if (in_string)
            text += *text == '\\' && text[1];
        else if ((*text == '{' || *text == '[') && ++depth > DEEPEST_NESTING)
            return NULL;
        else if ((*text == '}' || *text == ']') && --depth <= 0)
            return text + 1;
    }
    return text;
}

gboolean read_json_measurements(char *text, Measurements *measurements, GError **error) {
    for (size_t line = 1;;) {
        for (; g_ascii_isspace(*text); text++)
            line += *text == '\n';
        if (!*text)
            return TRUE;
        size_t first_line = line;
        char *end = end_of_object(text, &line);
        if (!end)
            return fail(error, "line %zu is nested more than %d deep", line, DEEPEST_NESTING);
        char after = *end;
        char message[256] = "";
        *end = 0;
        g_autoptr(Json) json = yajl_tree_parse(text, message, sizeof message);
        *(text = end) = after;
        if (!json)
            return fail(error, "the JSON that starts on line %zu has a %s", first_line,
                        g_strchomp(g_strdelimit(message, "\n", ' ')));
        if (!read_document(json, measurements, error)) {
            if (line == first_line)
                g_prefix_error(error, "line %zu: ", line);
            return FALSE;
        }
    }
}
