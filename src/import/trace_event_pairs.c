/* Makes spans of begins and ends, and samples of a profile's chunks. They come here in order of time.
 *
 * An end closes the innermost open span of its name, or the innermost of all if it has none. One whose name
 * is not open is held back, since some writers put the end of a span without length before its beginning.
 */
#include "import/limits.h"
#include "import/trace_event_parts.h"

enum {
    DEEPEST_SEARCH = 4096
};

typedef struct Half Half;
struct Half {
    Half *below;
    int64_t ns;
    int64_t position;
    uint32_t word_count;
    Item item;
    uint64_t words[];
};

typedef struct Stack {
    uint64_t key;
    Half *top;
    Half *held_end;
    uint32_t depth;
} Stack;

typedef struct Profile {
    uint32_t row;
    int64_t now_ns;
} Profile;

typedef struct Pairing {
    EventImport *import;
    GHashTable *stacks; /* a set of those that are not empty */
    IdMap profiles;
    size_t open_bytes;
    int64_t unmatched;
    int64_t misnamed;
    GString *args;
    GString *later_args;
} Pairing;

static size_t half_size(uint32_t word_count) {
    return sizeof(Half) + word_count * sizeof(uint64_t);
}

static void check_open_bytes(EventImport *import, size_t bytes) {
    if (bytes > MOST_IMPORTED_BYTES)
        import->excess = "begins without an end than fit the limit of 256 MB";
}

/* Which begin an end closes is not known yet, so it is taken to be the largest that there could be. */
void event_count_open(EventImport *import, gboolean begins, uint32_t word_count) {
    if (begins) {
        import->unended++;
        import->unended_words += word_count;
    } else {
        import->unended -= import->unended > 0;
        import->unended_words -= MIN(import->unended_words, WIRE_MAX_ARGS);
    }
    check_open_bytes(import, import->unended * half_size(0) + import->unended_words * sizeof(uint64_t));
}

static Half *new_half(Pairing *pairing, const SortedItem *sorted) {
    uint32_t word_count = item_word_count(sorted);
    Half *half = g_malloc(half_size(word_count));
    *half = (Half){NULL, sorted->key, sorted->tie, word_count};
    half->item = *(const Item *)sorted->bytes;
    memcpy(half->words, item_words(sorted->bytes), word_count * sizeof *half->words);
    pairing->open_bytes += half_size(word_count);
    check_open_bytes(pairing->import, pairing->open_bytes);
    return half;
}

static void free_half(Pairing *pairing, Half *half) {
    pairing->open_bytes -= half ? half_size(half->word_count) : 0;
    g_free(half);
}

static uint64_t name_of(const Pairing *pairing, const Half *half) {
    return g_array_index(pairing->import->site_names, uint64_t, half->item.site);
}

static GString *args_of(GString *out, const Half *half) {
    event_text_append(g_string_truncate(out, 0), half->words, half->word_count);
    return out;
}

/* Takes the beginning off its stack, and frees both halves. `end` is null if it never comes. */
static void close_span(Pairing *pairing, Stack *stack, Half **link, Half *end) {
    Half *begin = *link;
    Item span = begin->item;
    span.kind = link == &stack->top ? ITEM_PAIRED : ITEM_COMPLETE;
    *link = begin->below;
    stack->depth--;
    span.end_ns = end ? end->ns : NEVER_ENDS;
    const Half *with_args = end && end->word_count > 0 ? end : begin;
    const uint64_t *words = with_args->words;
    uint32_t count = with_args->word_count;
    uint64_t merged[WIRE_MAX_ARGS];
    if (with_args == end && begin->word_count > 0) {
        count = event_pack_args(pairing->import, merged, args_of(pairing->args, begin),
                                args_of(pairing->later_args, end));
        words = merged;
    }
    event_add(pairing->import, begin->ns, begin->position, span, words, count);
    free_half(pairing, begin);
    free_half(pairing, end);
}

static void settle_held_end(Pairing *pairing, Stack *stack) {
    Half *end = g_steal_pointer(&stack->held_end);
    if (end && stack->top) {
        pairing->misnamed++;
        close_span(pairing, stack, &stack->top, end);
    } else if (end) {
        pairing->unmatched++;
        free_half(pairing, end);
    }
}

static void take_begin(Pairing *pairing, Stack *stack, Half *begin) {
    const Half *held = stack->held_end;
    if (held && (held->ns != begin->ns || name_of(pairing, held) != name_of(pairing, begin)))
        settle_held_end(pairing, stack);
    begin->item.depth = stack->depth++;
    begin->below = stack->top;
    stack->top = begin;
    if (stack->held_end)
        close_span(pairing, stack, &stack->top, g_steal_pointer(&stack->held_end));
}

/* Clang writes each pair as it ends, so of those that begin together, the last in the file is the outermost.
 */
static Half **written_just_before(Half **innermost, const Half *end) {
    Half **link = innermost;
    for (int searched = 0; *link && (*link)->ns == (*innermost)->ns && searched < DEEPEST_SEARCH;
         searched++, link = &(*link)->below) {
        if ((*link)->position < end->position)
            return (*link)->position + 1 == end->position && (*link)->item.site == (*innermost)->item.site
                       ? link
                       : innermost;
    }
    return innermost;
}

static void take_end(Pairing *pairing, Stack *stack, Half *end) {
    settle_held_end(pairing, stack);
    uint64_t name = name_of(pairing, end);
    Half **link = &stack->top;
    for (int searched = 0; *link && searched < DEEPEST_SEARCH; searched++, link = &(*link)->below) {
        if (name == 0 || name == name_of(pairing, *link)) {
            close_span(pairing, stack, written_just_before(link, end), end);
            return;
        }
    }
    stack->held_end = end;
    /* An async stack is forgotten once it is empty, so it can hold nothing back. */
    if (((const Row *)pairing->import->rows->pdata[end->item.row])->is_async)
        settle_held_end(pairing, stack);
}

static void take_half(Pairing *pairing, const SortedItem *sorted) {
    const Item *item = sorted->bytes;
    Stack *stack = g_hash_table_lookup(pairing->stacks, &item->key);
    if (!stack)
        g_hash_table_add(pairing->stacks, stack = g_memdup2(&(Stack){item->key}, sizeof *stack));
    gboolean is_async = ((const Row *)pairing->import->rows->pdata[item->row])->is_async;
    (item->kind == ITEM_BEGIN ? take_begin : take_end)(pairing, stack, new_half(pairing, sorted));
    if (is_async && !stack->top)
        g_hash_table_remove(pairing->stacks, stack);
}

/* The samples belong to the thread that began the profile, and not to the one that wrote the chunk. */
static void take_chunk(Pairing *pairing, const SortedItem *sorted) {
    const int64_t most_ns = INT64_C(1) << 62;
    const Item *item = sorted->bytes;
    Profile *profile = idmap_get_pointer(&pairing->profiles, item->key);
    if (item->kind == ITEM_PROFILE) {
        idmap_set_pointer(&pairing->profiles, item->key, profile = profile ?: g_new(Profile, 1));
        *profile = (Profile){item->row, item->end_ns};
    }
    for (uint32_t i = 0; i < item_word_count(sorted); i += 2) {
        int64_t ns = profile ? profile->now_ns + (int64_t)item_words(item)[i + 1] : most_ns;
        if (ABS(ns) >= most_ns) {
            pairing->import->skipped++;
            continue;
        }
        profile->now_ns = ns;
        event_add(pairing->import, ns, sorted->tie,
                  (Item){profile->row, .kind = ITEM_SAMPLE, ns, item_words(item)[i]}, NULL, 0);
    }
}

static void finish_stack(void *stack_data, G_GNUC_UNUSED void *value, void *pairing) {
    Stack *stack = stack_data;
    settle_held_end(pairing, stack);
    while (stack->top)
        close_span(pairing, stack, &stack->top, NULL);
}

void event_pair_halves(EventImport *import) {
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GString) args = g_string_new(NULL);
    g_autoptr(GString) later_args = g_string_new(NULL);
    Pairing pairing = {import, stacks, .args = args, .later_args = later_args};
    for (const SortedItem *sorted; !import->excess && (sorted = sorter_next(import->halves));)
        (((const Item *)sorted->bytes)->kind <= ITEM_END ? take_half : take_chunk)(&pairing, sorted);
    g_hash_table_foreach(stacks, finish_stack, &pairing);
    idmap_clear_full(&pairing.profiles, g_free);
    sink_fact(import->sink, FACT_STRAY_ENDS, pairing.unmatched + pairing.misnamed, NULL);
}
