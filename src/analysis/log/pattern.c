#include "analysis/log/pattern.h"

#include "analysis/events/describe.h"

static bool has_capital(const char *text) {
    for (; *text; text = g_utf8_next_char(text)) {
        if (g_unichar_isupper(g_utf8_get_char(text)))
            return true;
    }
    return false;
}

/* Past the class or group that starts here. The expression has been compiled, so its brackets pair. */
static const char *skip_brackets(const char *at) {
    bool is_class = *at++ == '[';
    at += is_class && *at == '^';
    at += is_class && *at == ']';
    while (*at != (is_class ? ']' : ')'))
        at = !is_class && (*at == '(' || *at == '[') ? skip_brackets(at) : at + 1 + (*at == '\\');
    return at + 1;
}

/* The longest stretch of one alternative that is taken as written. Moves on to the alternative's end. */
static char *longest_plain_text(const char **at) {
    g_autoptr(GString) run = g_string_new(NULL);
    GString *longest = g_string_new(NULL);
    while (**at && **at != '|') {
        const char *item = *at;
        bool is_escape = *item == '\\';
        *at = *item == '(' || *item == '[' ? skip_brackets(item)
              : *item == '{'               ? item + strspn(item, "{0123456789,")
                                           : item + 1 + is_escape;
        bool is_plain = is_escape ? !g_ascii_isalnum(item[1]) : !strchr("^$.?*+([{}", *item);
        if (is_plain && !(**at && strchr("?*{", **at)))
            g_string_append_c(run, item[is_escape]);
        else
            g_string_truncate(run, 0);
        if (run->len > longest->len)
            g_string_assign(longest, run->str);
    }
    return g_string_free(longest, FALSE);
}

/* Only the everyday syntax is understood: no options, verbs, named classes, or escapes that take more. */
static GStrv needs_of(const char *expression) {
    if (!g_str_is_ascii(expression) ||
        g_regex_match_simple("\\([?*]|\\[[:.=]|\\\\[^[:punct:] dDwWsSbB]|\\{(?![0-9]+,?[0-9]*\\})",
                             expression, 0, 0))
        return NULL;
    g_autoptr(GStrvBuilder) needs = g_strv_builder_new();
    const char *at = expression;
    do {
        g_autofree char *text = longest_plain_text(&at);
        if (!*text)
            return NULL;
        g_strv_builder_add(needs, text);
    } while (*at++);
    return g_strv_builder_end(needs);
}

Pattern *pattern_new(const char *text) {
    if (!text || !*text)
        return NULL;
    Pattern *pattern = g_new0(Pattern, 1);
    pattern->text = g_utf8_make_valid(text, -1);
    pattern->is_negated = text[0] == '!' && text[1];
    const char *literal = pattern->literal = pattern->text + pattern->is_negated;
    pattern->ignores_case = !has_capital(literal);
    if (strpbrk(literal, "\\^$.|?*+([{") || !g_str_is_ascii(literal))
        pattern->expression =
            g_regex_new(literal, G_REGEX_OPTIMIZE | (pattern->ignores_case ? G_REGEX_CASELESS : 0), 0, NULL);
    pattern->needs = pattern->expression ? needs_of(literal) : NULL;
    return pattern;
}

void pattern_free(Pattern *pattern) {
    g_free(pattern->text);
    g_strfreev(pattern->needs);
    g_clear_pointer(&pattern->expression, g_regex_unref);
    g_free(pattern);
}

/* strcasestr works out a table for each call, which costs more than a short line does. */
static const char *find_literal(const Pattern *pattern, const char *literal, const char *line) {
    if (!pattern->ignores_case)
        return strstr(line, literal);
    size_t length = strlen(literal);
    const char firsts[] = {*literal, g_ascii_toupper(*literal), 0};
    while ((line = strpbrk(line, firsts)) && g_ascii_strncasecmp(line, literal, length) != 0)
        line++;
    return line;
}

/* Starting the expression on a line costs more than putting the line in words did. */
static bool expression_matches(const Pattern *pattern, const char *line) {
    bool may_match = pattern->expression && !pattern->needs;
    for (char **need = pattern->needs; need && *need && !may_match; need++)
        may_match = find_literal(pattern, *need, line);
    return may_match && g_regex_match(pattern->expression, line, 0, NULL);
}

bool pattern_matches(const Pattern *pattern, const char *line) {
    return !pattern || pattern->is_negated != (find_literal(pattern, pattern->literal, line) ||
                                               expression_matches(pattern, line));
}

bool pattern_find(const Pattern *pattern, const char *line, int *start, int *end) {
    if (!pattern || pattern->is_negated)
        return false;
    const char *found = find_literal(pattern, pattern->literal, line + *start);
    if (found) {
        *start = (int)(found - line);
        *end = *start + (int)strlen(pattern->literal);
        return true;
    }
    g_autoptr(GMatchInfo) match = NULL;
    return pattern->expression &&
           g_regex_match_full(pattern->expression, line, -1, *start, G_REGEX_MATCH_NOTEMPTY, &match, NULL) &&
           g_match_info_fetch_pos(match, 0, start, end);
}

OpSet pattern_rules_out(const Pattern *pattern, Trace *trace) {
    if (!pattern || pattern->is_negated || (pattern->expression && !pattern->needs))
        return 0;
    OpSet ops = describe_ops_without(trace, pattern->literal);
    for (char **need = pattern->needs; need && *need; need++)
        ops &= describe_ops_without(trace, *need);
    return ops;
}
