#include "analysis/findings/digest.h"

#include "analysis/costs/cores.h"
#include "analysis/costs/critical_path.h"
#include "analysis/costs/trust.h"
#include "analysis/events/samples.h"
#include "analysis/events/states.h"
#include "analysis/graph/wait_stream.h"
#include "analysis/profile/profile.h"
#include "model/ranking.h"
#include "store/names.h"

enum {
    MOST_TOTALS = 1000
};

static void free_total(void *data) {
    Total *total = data;
    g_free(total->kind);
    g_free(total->name);
    g_free(total);
}

Digest *digest_new(int64_t duration_ns) {
    return g_memdup2(&(Digest){duration_ns, g_ptr_array_new_with_free_func(free_total)}, sizeof(Digest));
}

void digest_add(Digest *digest, const char *kind, const char *name, int64_t ns) {
    g_ptr_array_add(digest->totals, g_memdup2(&(Total){g_strdup(kind), g_strdup(name), ns}, sizeof(Total)));
}

void digest_free(Digest *digest) {
    g_ptr_array_unref(digest->totals);
    g_free(digest);
}

/* One of perhaps a million, of which the largest become Totals. */
typedef struct Sum {
    const char *kind;
    const char *name;
    int64_t ns;
} Sum;

typedef struct Adding {
    Analysis *analysis;
    GArray *sums;
    GRegex *places;
} Adding;

/* `of_kind` maps names to numbers, which are 1 + a position among the sums. */
static guint number_for(Adding *adding, GHashTable *of_kind, const char *kind, const char *name) {
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(of_kind, name));
    if (number == 0) {
        number = g_array_append_vals(adding->sums, &(Sum){kind, name}, 1)->len;
        g_hash_table_insert(of_kind, (char *)name, GUINT_TO_POINTER(number));
    }
    return number;
}

static void add_to(Adding *adding, uint64_t number, int64_t ns) {
    g_array_index(adding->sums, Sum, number - 1).ns += ns;
}

/* Any edit moves lines and addresses. */
static const char *without_place(Adding *adding, const char *name) {
    g_autofree char *steady = g_regex_replace_literal(adding->places, name, -1, 0, "", 0, NULL);
    return trace_intern(adding->analysis->trace, steady);
}

static void add_regions(Adding *adding) {
    Trace *trace = adding->analysis->trace;
    const Profile *profile = profile_of(adding->analysis);
    g_autoptr(GHashTable) regions = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t name = NAME_NONE + 1; name < profile->names.count; name++) {
        uint32_t site = profile->names.sites[name];
        WireOp op = (WireOp)trace_site(trace, site)->op;
        if ((op == OP_REGION || op == OP_FUNCTION || op == OP_JOB) &&
            profile->by_name.tallies[name].self_ns > 0)
            add_to(adding, number_for(adding, regions, DIGEST_REGION, trace_site_name(trace, site)),
                   profile->by_name.tallies[name].self_ns);
    }
}

static void add_samples(Adding *adding) {
    Trace *trace = adding->analysis->trace;
    const Selection *selection = &adding->analysis->selection;
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(IdMap) by_site = {0};
    for (guint i = 0; i < selection->threads->len; i++) {
        g_autoptr(Walker) samples =
            samples_new(trace, selection->threads->pdata[i], selection->from_ns, selection->to_ns);
        for (Sample sample; samples_next(samples, &sample);) {
            uint64_t *number = idmap_at(&by_site, sample.site);
            *number =
                *number ?: number_for(adding, functions, DIGEST_SAMPLED, sample_function(trace, sample.site));
            add_to(adding, *number, sample_period_ns(trace));
        }
    }
}

static const char *wait_name(Adding *adding, const BlockedWait *wait) {
    Trace *trace = adding->analysis->trace;
    if (kind_is_lock(wait->kind))
        return without_place(adding, trace_object_name(trace, wait->object));
    g_autofree char *name =
        g_strdup_printf("%s in %s", trace_site_name(trace, wait->site), trace_site_label(trace, wait->site));
    return without_place(adding, name);
}

static void add_waits(Adding *adding) {
    const Selection *selection = &adding->analysis->selection;
    g_autoptr(GHashTable) locks = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) others = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(DenseMap) known = {0};
    g_autoptr(WaitStream) stream = wait_stream_new(adding->analysis, selection, true);
    for (const BlockedWait *wait; (wait = wait_stream_next(stream));) {
        if (!profile_covers(wait->thread))
            continue;
        bool is_lock = kind_is_lock(wait->kind);
        uint64_t *number = dense_map_at(&known, is_lock ? UINT64_C(1) << 32 | wait->object : wait->site);
        if (*number == 0)
            *number = number_for(adding, is_lock ? locks : others, is_lock ? DIGEST_LOCK : DIGEST_WAIT,
                                 wait_name(adding, wait));
        add_to(adding, *number, selection_overlap_ns(selection, wait->start_ns, wait->end_ns));
    }
}

static int64_t weigh_sum(void *sums, size_t position) {
    return g_array_index((GArray *)sums, Sum, position).ns;
}

static void add_largest(Analysis *analysis, Digest *digest) {
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(Sum));
    g_autoptr(GRegex) places = g_regex_new(":[0-9]+(?=\\))|\\+0x[0-9a-f]+", G_REGEX_RAW, 0, NULL);
    Adding adding = {analysis, sums, places};
    add_regions(&adding);
    add_samples(&adding);
    add_waits(&adding);
    g_auto(Ranking) ranking = {sums->len, weigh_sum, sums};
    for (size_t place = 0; place < MIN(sums->len, MOST_TOTALS); place++) {
        const Sum *sum = &g_array_index(sums, Sum, ranking_at(&ranking, place));
        digest_add(digest, sum->kind, sum->name, sum->ns);
    }
}

Digest *digest_of(Analysis *analysis) {
    Digest *digest = digest_new(analysis_duration_ns(analysis));
    add_largest(analysis, digest);
    const Trust *trust = trust_of(analysis);
    double share = (double)digest->duration_ns / (double)MAX(analysis->trace->end_ns, 1);
    double cpus = (double)MAX(trace_fact_number(analysis->trace, FACT_CPUS, 1), 1);
    double stolen_ns = (double)trace_fact_number(analysis->trace, FACT_STOLEN, 0) / cpus;
    digest_add(digest, DIGEST_LOAD, DIGEST_OTHERS,
               whole_ns(((double)other_programs_ns(analysis->trace) / cpus + stolen_ns) * share));
    digest_add(digest, DIGEST_MACHINE, DIGEST_NO_CPU,
               critical_path_of(analysis)->ready_ns +
                   (int64_t)CLAMP(stolen_ns * share, 0, (double)digest->duration_ns));
    if (!analysis->recorded)
        digest_add(digest, DIGEST_MACHINE, DIGEST_TRACING,
                   (int64_t)((double)(trust->measured_ns - trust->corrected_ns) * share));
    return digest;
}
