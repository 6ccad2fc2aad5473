#include "analysis/log/log_kinds.h"

#include "model/error.h"

static const struct {
    const char *name;
    const char *covers;
    OpSet ops;
} table[] = {
#define X(NAME, name, covers, ops) {name, covers, ops},
    LOG_KINDS(X)
#undef X
};

const char *log_kind_name(LogKind kind) {
    return table[kind].name;
}

const char *log_kind_covers(LogKind kind) {
    return table[kind].covers;
}

LogKind log_kind_of(WireOp op) {
    for (LogKind kind = 0; kind < LOG_KIND_COUNT; kind++) {
        if (table[kind].ops & OP_BIT(op))
            return kind;
    }
    return KIND_OTHER;
}

OpSet log_kinds_ops(LogKinds kinds) {
    OpSet ops = 0;
    for (WireOp op = 0; op < OP_COUNT; op++)
        ops |= (OpSet)(kinds >> log_kind_of(op) & 1) << op;
    return ops;
}

static LogKinds kinds_named(const char *name) {
    for (LogKind kind = 0; kind < LOG_KIND_COUNT; kind++) {
        if (g_ascii_strcasecmp(name, table[kind].name) == 0)
            return 1U << kind;
    }
    return g_ascii_strcasecmp(name, "all") == 0 ? KINDS_ALL : 0;
}

static void append_names(GString *out, const char *sign, LogKinds kinds) {
    for (LogKind kind = 0; kind < LOG_KIND_COUNT; kind++) {
        if (kinds >> kind & 1)
            g_string_append_printf(out, "%s%s%s", out->len ? "," : "", sign, table[kind].name);
    }
}

gboolean log_kinds_parse(const char *list, LogKinds *kinds, GError **error) {
    g_auto(GStrv) items = g_strsplit(*list ? list : ",", ",", -1);
    for (char **item = items; *item; item++) {
        gboolean has_sign = *g_strstrip(*item) == '+' || **item == '-';
        LogKinds named = kinds_named(*item + has_sign);
        if (!named) {
            g_autoptr(GString) names = g_string_new(NULL);
            append_names(names, "", KINDS_ALL);
            return fail_usage(error, "'%s' is not a kind of line; choose from %s or all", *item + has_sign,
                              names->str);
        }
        if (item == items)
            *kinds = has_sign ? KINDS_USUAL : 0;
        *kinds = **item == '-' ? *kinds & ~named : *kinds | named;
    }
    return TRUE;
}

char *log_kinds_text(LogKinds kinds) {
    GString *text = g_string_new(NULL);
    if (kinds == KINDS_ALL || kinds == 0) {
        g_string_append(text, kinds ? "all" : "-all");
    } else if (__builtin_popcount(kinds ^ KINDS_USUAL) < __builtin_popcount(kinds)) {
        append_names(text, "+", kinds & ~KINDS_USUAL);
        append_names(text, "-", ~kinds & KINDS_USUAL);
    } else {
        append_names(text, "", kinds);
    }
    return g_string_free(text, FALSE);
}
