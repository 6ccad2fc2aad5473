#include "collect/demangle.h"

enum {
    RUST_HASH_LENGTH = sizeof "::h0123456789abcdef" - 1
};

char *cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

/* Compilers move the body of an OpenMP construct to a function of its own, which is named for its parent here
 * wherever the symbol tells that. */
static char *without_outlining(const char *symbol) {
    static const char critical[] = ".gomp_critical_user_";
    if (g_str_has_prefix(symbol, critical)) {
        const char *name = symbol + strlen(critical);
        int length = (int)strcspn(name, ".");
        return length ? g_strdup_printf("omp critical(%.*s)", length, name) : g_strdup("omp critical");
    }
    if (g_str_has_prefix(symbol, ".omp_outlined.") || g_str_has_prefix(symbol, ".omp_task_entry."))
        return g_strdup(OUTLINED_CODE);
    const char *suffix = strstr(symbol, "._omp_fn.") ?: strstr(symbol, ".omp_outlined");
    return g_strndup(symbol, suffix ? (size_t)(suffix - symbol) : strcspn(symbol, "@"));
}

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

gboolean symbol_shows_fortran(const char *symbol) {
    return g_str_has_prefix(symbol, "_gfortran_") || g_str_has_prefix(symbol, "_FortranA") ||
           (g_str_has_prefix(symbol, "__") && strstr(symbol, "_MOD_")) || strcmp(symbol, "MAIN__") == 0 ||
           strcmp(symbol, "MAIN_") == 0;
}

/* gfortran writes __module_MOD_name, or __module.submodule_MOD_name. */
static char *from_gfortran(const char *symbol) {
    const char *mark = g_str_has_prefix(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;
    if (!mark || !g_ascii_islower(symbol[2]))
        return NULL;
    int length = (int)MIN((size_t)(mark - symbol - 2), strcspn(symbol + 2, "."));
    return g_strdup_printf("%.*s::%s", length, symbol + 2, mark + strlen("_MOD_"));
}

/* Flang writes _Q, and then each scope as a capital and its name: Module, Submodule, the host procedure F,
 * and last a Procedure or the variable E. */
static char *from_flang(const char *symbol) {
    if (strcmp(symbol, "_QQmain") == 0)
        return g_strdup("MAIN");
    if (!g_str_has_prefix(symbol, "_Q") || !symbol[2])
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = symbol + 2; *at;) {
        char tag = *at++;
        int length = (int)strspn(at, NAME_LETTERS);
        if (!strchr("MSFPE", tag))
            return NULL;
        if (length > 0 && tag != 'S')
            g_string_append_printf(name, "%s%.*s", name->len ? "::" : "", length, at);
        at += length;
    }
    return name->len ? g_strdup(name->str) : NULL;
}

/* An external procedure ends in an underscore, and so does Intel's module_mp_name_. */
static char *from_external(const char *symbol) {
    if (strcmp(symbol, "MAIN__") == 0 || strcmp(symbol, "MAIN_") == 0)
        return g_strdup("MAIN");
    size_t length = strspn(symbol, NAME_LETTERS);
    if (!g_ascii_islower(symbol[0]) || symbol[length - 1] != '_' || (symbol[length] && symbol[length] != '.'))
        return NULL;
    GString *name = g_string_erase(g_string_new(symbol), (gssize)length - 1, 1);
    g_string_replace(name, "_mp_", "::", 1);
    return g_string_free(name, FALSE);
}

gboolean symbol_may_be_fortran(const char *symbol) {
    g_autofree char *plain = without_outlining(symbol);
    g_autofree char *procedure = from_external(plain);
    return procedure != NULL;
}

/* Returns null for other symbols. */
static char *fortran_demangle(const char *symbol, gboolean in_fortran) {
    char *name = from_gfortran(symbol) ?: from_flang(symbol);
    return name || !in_fortran ? name : from_external(symbol);
}

/* Rust's older mangling writes what C++'s has no room for as escapes. */
static char *without_rust_escapes(const char *name) {
    static const char *const escapes[][2] = {
        {"::_$", "::$"}, {"$LT$", "<"},  {"$GT$", ">"},  {"$LP$", "("},  {"$RP$", ")"},  {"$RF$", "&"},
        {"$BP$", "*"},   {"$C$", ","},   {"$u20$", " "}, {"$u27$", "'"}, {"$u2b$", "+"}, {"$u3b$", ";"},
        {"$u3d$", "="},  {"$u5b$", "["}, {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"}, {"..", "::"}};
    GString *plain = g_string_new(name + g_str_has_prefix(name, "_$"));
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
        g_string_replace(plain, escapes[i][0], escapes[i][1], 0);
    return g_string_free(plain, FALSE);
}

char *demangle(const char *symbol, gboolean in_fortran) {
    /* glibc's debug information has this prefix on functions that the library also calls itself. */
    symbol += g_str_has_prefix(symbol, "__GI_") ? strlen("__GI_") : 0;
    g_autofree char *mangled = without_outlining(symbol);
    char *procedure = fortran_demangle(mangled, in_fortran);
    if (procedure)
        return procedure;
    g_autofree char *name = g_str_has_prefix(mangled, "_Z") ? cxa_demangle(mangled, NULL, NULL, NULL) : NULL;
    if (!name)
        return g_steal_pointer(&mangled);
    size_t length = strlen(name);
    char *hash = length > RUST_HASH_LENGTH ? name + length - RUST_HASH_LENGTH : name;
    if (!g_str_has_prefix(hash, "::h") || strspn(hash + 3, "0123456789abcdef") != RUST_HASH_LENGTH - 3)
        return g_steal_pointer(&name);
    *hash = 0;
    return without_rust_escapes(name);
}

char *symbol_without_parameters(const char *name) {
    const char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth > 0)
            continue;
        /* These are part of the name: "sync.(*Mutex).Lock", "f()::g", and a lambda's "operator()". */
        gboolean is_name =
            at[-1] == '.' || strstr(at, ")::") == strrchr(at, ')') || g_str_has_suffix(name, "operator()");
        return is_name ? g_strdup(name) : g_strndup(name, (size_t)(at - name));
    }
    return g_strdup(name);
}

char *symbol_without_number(const char *name) {
    const char *dot = strrchr(name, '.');
    gboolean is_numbered = dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
    return is_numbered ? g_strndup(name, (size_t)(dot - name)) : g_strdup(name);
}
