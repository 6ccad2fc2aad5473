#include "experiment/archive.h"

#include "experiment/schema.h"
#include "model/error.h"
#include "model/idmap.h"

enum {
    LONGEST_NAME_BYTES = 200,
    ROWS_PER_INSERT = 64
};

struct Archive {
    Connection *connection;
    char *address;
};

typedef struct Field {
    const char *name;
    ValueType type;
    size_t offset;
} Field;

/* How a struct lies in its table. The fields end with a zeroed one. */
typedef struct Layout {
    const char *table;
    const Field *fields;
} Layout;

#define INTEGER_FIELD(name) {#name, VALUE_INTEGER, offsetof(Row, name)},
#define REAL_FIELD(name) {#name, VALUE_REAL, offsetof(Row, name)},
#define TEXT_FIELD(name) {#name, VALUE_TEXT, offsetof(Row, name)},
#define RETURN_LAYOUT(NAME, Struct, table) \
    { \
        typedef Struct Row; \
        static const Field fields[] = {RUN_##NAME##_FIELDS(INTEGER_FIELD, REAL_FIELD, TEXT_FIELD){0}}; \
        return (Layout){"weft_" #table, fields}; \
    }

/* PART_COUNT stands for the run itself. */
static Layout layout_of(RunPart part) {
    switch (part) {
#define X(NAME, Struct, member) \
    case PART_##NAME: \
        RETURN_LAYOUT(NAME, Struct, member)
        RUN_PARTS(X)
#undef X
    default:
        RETURN_LAYOUT(HEAD, RunRecord, runs)
    }
}

static void append_names(GString *sql, Layout layout) {
    for (const Field *field = layout.fields; field->name; field++)
        g_string_append_printf(sql, "%s%s", field == layout.fields ? "" : ", ", field->name);
}

static gboolean named(const Archive *archive, gboolean is_well, GError **error) {
    if (!is_well)
        g_prefix_error(error, "%s: ", archive->address);
    return is_well;
}

const char *archive_address(const char *given) {
    const char *variable = g_getenv("WEFT_DB");
    return given ?: variable && *variable ? variable : DEFAULT_DATABASE;
}

bool names_database(const char *address) {
    static const char signature[] = "SQLite format 3";
    g_autoptr(GMappedFile) file =
        g_file_test(address, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(address, FALSE, NULL) : NULL;
    return is_server_address(address) ||
           (file && g_mapped_file_get_length(file) >= sizeof signature &&
            memcmp(g_mapped_file_get_contents(file), signature, sizeof signature) == 0);
}

/* These messages leave the address out, since it may hold a password. */
static gboolean check_address(const char *address, GError **error) {
    const char *rest = strstr(address, "://");
    if (!rest &&
        !g_regex_match_simple("^(mysql|mariadb):|^[^/]+:[^/]*@", address, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return *address || fail_usage(error, "--db takes a file or mysql://USER@HOST/DATABASE");
    if (!rest || !is_server_address(address))
        return fail_usage(error, "a database is a file or mysql://USER@HOST/DATABASE, and no other URL");
    if (g_regex_match_simple("^://.*:.*@|[?&;](password|passwd|pwd)=", rest, G_REGEX_CASELESS | G_REGEX_RAW,
                             0))
        return fail_usage(error, "other users can read a command line, so keep the password out of the "
                                 "database's URL: set WEFT_DB_PASSWORD, or put it in ~/.my.cnf");
    return TRUE;
}

Archive *archive_open(const char *address, bool creates, GError **error) {
    if (!check_address(address, error))
        return NULL;
    if (!creates && !is_server_address(address) && !g_file_test(address, G_FILE_TEST_EXISTS)) {
        g_set_error(error, WEFT_ERROR, ERROR_FAILED,
                    "there is no database %s; `weft sweep` makes one, and --db names another", address);
        return NULL;
    }
    g_autoptr(Archive) archive = g_new(Archive, 1);
    archive->address = g_strdup(address);
    archive->connection =
        is_server_address(address) ? server_connect(address, error) : sqlite_connect(address, creates, error);
    return named(archive, archive->connection && schema_prepare(archive->connection, creates, error), error)
               ? g_steal_pointer(&archive)
               : NULL;
}

void archive_close(Archive *archive) {
    if (archive->connection)
        archive->connection->dialect->close(archive->connection);
    g_free(archive->address);
    g_free(archive);
}

gboolean check_experiment_name(const char *name, GError **error) {
    size_t length = strlen(name);
    /* A server would take names that differ in their last spaces for one. */
    if (length == 0 || length > LONGEST_NAME_BYTES || !g_utf8_validate(name, -1, NULL) ||
        name[length - 1] == ' ')
        return fail_usage(error,
                          "an experiment's name is UTF-8 of 1 to %d bytes, and does not end in a space",
                          LONGEST_NAME_BYTES);
    return TRUE;
}

/* Appends "(?, ?, ...)" for the row's fields, after any keys that `values` has from `first` on. */
static void append_row(GString *sql, GArray *values, guint first, Layout layout, const void *row) {
    for (const Field *field = layout.fields; field->name; field++) {
        const void *at = (const char *)row + field->offset;
        Value value = field->type == VALUE_INTEGER ? integer_value(*(const int64_t *)at)
                      : field->type == VALUE_REAL  ? real_value(*(const double *)at)
                                                   : text_value(*(const char *const *)at);
        g_array_append_val(values, value);
    }
    g_string_append(sql, first > 0 ? ", (?" : "(?");
    for (guint i = first + 1; i < values->len; i++)
        g_string_append(sql, ", ?");
    g_string_append(sql, ")");
}

/* Inserts the run itself, or some rows of a part from `from` on. */
static gboolean insert(Connection *connection, const RunRecord *run, RunPart part, guint from,
                       GError **error) {
    Layout layout = layout_of(part);
    GArray *rows = part < PART_COUNT ? run->parts[part] : NULL;
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO %s (%s", layout.table, rows ? "run, seq, " : "");
    append_names(sql, layout);
    g_string_append(sql, ") VALUES ");
    if (!rows)
        append_row(sql, values, 0, layout, run);
    for (guint i = from; rows && i < MIN(from + ROWS_PER_INSERT, rows->len); i++) {
        const Value keys[] = {integer_value(run->id), integer_value(i)};
        guint first = values->len;
        g_array_append_vals(values, keys, G_N_ELEMENTS(keys));
        append_row(sql, values, first, layout, rows->data + (size_t)i * g_array_get_element_size(rows));
    }
    Statement statement = {sql->str, (const Value *)(void *)values->data, values->len};
    return connection->dialect->execute(connection, &statement, error);
}

static gboolean find_id(Connection *connection, RunRecord *run, GError **error) {
    return connection_integer(connection, "SELECT id FROM weft_runs WHERE uid = ?", text_value(run->uid),
                              &run->id, error);
}

static gboolean insert_run(Connection *connection, RunRecord *run, GError **error) {
    if (!find_id(connection, run, error))
        return FALSE;
    if (run->id != 0)
        return TRUE;
    if (!insert(connection, run, PART_COUNT, 0, error) || !find_id(connection, run, error))
        return FALSE;
    for (RunPart part = 0; part < PART_COUNT; part++) {
        for (guint from = 0; from < run->parts[part]->len; from += ROWS_PER_INSERT) {
            if (!insert(connection, run, part, from, error))
                return FALSE;
        }
    }
    return TRUE;
}

gboolean archive_add(Archive *archive, RunRecord *const *runs, guint count, GError **error) {
    Connection *connection = archive->connection;
    gboolean is_well = connection_run(connection, connection->dialect->begin_writing, error);
    for (guint i = 0; is_well && i < count; i++)
        is_well = insert_run(connection, runs[i], error);
    return named(archive, connection_end(connection, is_well, error), error);
}

typedef struct Reading {
    GPtrArray *runs;
    IdMap by_id;
    RunPart part;
} Reading;

/* The first value is the run's id. */
static void read_row(void *context, const Value *values) {
    Reading *reading = context;
    RunRecord *run = idmap_get_pointer(&reading->by_id, (uint64_t)values->integer);
    char *row;
    if (reading->part == PART_COUNT) {
        row = (char *)(run = run_record_new());
        run->id = values->integer;
        idmap_set_pointer(&reading->by_id, (uint64_t)run->id, run);
        g_ptr_array_add(reading->runs, run);
    } else if (run) {
        GArray *rows = g_array_set_size(run->parts[reading->part], run->parts[reading->part]->len + 1);
        row = rows->data + (size_t)(rows->len - 1) * g_array_get_element_size(rows);
    } else {
        return;
    }
    for (const Field *field = layout_of(reading->part).fields; field->name; field++) {
        void *at = row + field->offset;
        bool is_null = (++values)->type == VALUE_NULL;
        if (field->type == VALUE_TEXT)
            *(const char **)at = run_text(run, is_null ? NULL : values->text);
        else if (field->type == VALUE_REAL)
            *(double *)at = is_null ? 0 : values->real;
        else
            *(int64_t *)at = is_null ? 0 : values->integer;
    }
}

static gboolean read_table(Connection *connection, RunChoice choice, Reading *reading, GError **error) {
    Layout layout = layout_of(reading->part);
    bool is_head = reading->part == PART_COUNT;
    Value bound = choice.id ? integer_value(choice.id) : text_value(choice.experiment);
    const char *condition = choice.id ? " WHERE id = ?" : choice.experiment ? " WHERE experiment = ?" : "";
    g_autoptr(GString) sql = g_string_new(is_head ? "SELECT id, " : "SELECT run, ");
    append_names(sql, layout);
    g_string_append_printf(sql,
                           is_head ? " FROM %s%s ORDER BY id"
                                   : " FROM %s WHERE run IN (SELECT id FROM weft_runs%s) ORDER BY run, seq",
                           layout.table, condition);
    g_autoptr(GArray) types = g_array_new(FALSE, FALSE, sizeof(ValueType));
    g_array_append_vals(types, &(ValueType){VALUE_INTEGER}, 1);
    for (const Field *field = layout.fields; field->name; field++)
        g_array_append_vals(types, &field->type, 1);
    Statement statement = {sql->str,
                           &bound,
                           bound.type != VALUE_NULL,
                           {(const ValueType *)(void *)types->data, types->len, read_row, reading}};
    return connection->dialect->execute(connection, &statement, error);
}

GPtrArray *archive_read(Archive *archive, RunChoice choice, unsigned parts, GError **error) {
    Connection *connection = archive->connection;
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_record_free);
    Reading reading = {runs, .part = PART_COUNT};
    gboolean is_well =
        connection_run(connection, "BEGIN", error) && read_table(connection, choice, &reading, error);
    for (reading.part = 0; is_well && reading.part < PART_COUNT; reading.part++)
        is_well = !(parts & WITH_PART(reading.part)) || read_table(connection, choice, &reading, error);
    idmap_clear(&reading.by_id);
    return named(archive, connection_end(connection, is_well, error), error) ? g_steal_pointer(&runs) : NULL;
}

static void list_name(void *list, const Value *name) {
    g_string_append_printf(list, "%s%s", ((GString *)list)->len ? ", " : "", name->text);
}

GPtrArray *archive_read_some(Archive *archive, RunChoice choice, unsigned parts, GError **error) {
    static const ValueType type = VALUE_TEXT;
    GPtrArray *runs = archive_read(archive, choice, parts, error);
    if (!runs || runs->len > 0)
        return runs;
    g_ptr_array_unref(runs);
    g_autoptr(GString) names = g_string_new(NULL);
    Statement statement = {"SELECT DISTINCT experiment FROM weft_runs ORDER BY experiment LIMIT 50",
                           .reader = {&type, 1, list_name, names}};
    archive->connection->dialect->execute(archive->connection, &statement, NULL);
    if (names->len == 0)
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "%s holds no runs", archive->address);
    else if (choice.id)
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "%s has no run %" G_GINT64_FORMAT, archive->address,
                    choice.id);
    else
        g_set_error(error, WEFT_ERROR, ERROR_FAILED, "%s has no experiment '%s', only: %s", archive->address,
                    choice.experiment, names->str);
    return NULL;
}

gboolean archive_delete(Archive *archive, const GPtrArray *runs, GError **error) {
    Connection *connection = archive->connection;
    gboolean is_well = connection_run(connection, connection->dialect->begin_writing, error);
    for (RunPart part = 0; part <= PART_COUNT; part++) {
        g_autofree char *sql = g_strdup_printf("DELETE FROM %s WHERE %s = ?", layout_of(part).table,
                                               part == PART_COUNT ? "id" : "run");
        for (guint i = 0; is_well && i < runs->len; i++) {
            Value id = integer_value(((const RunRecord *)runs->pdata[i])->id);
            is_well = connection->dialect->execute(connection, &(Statement){sql, &id, 1}, error);
        }
    }
    return named(archive, connection_end(connection, is_well, error), error);
}
