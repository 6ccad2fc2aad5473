#include "collect/catalog.h"

#include "collect/demangle.h"
#include "model/state.h"

#include <sched.h>
#include <xxhash.h>

enum {
    MOST_REMEMBERED_SITES = 1 << 18
};

typedef enum JobKind {
    JOB_OPEN,
    JOB_SITE,
    JOB_OBJECT,
    JOB_STOP
} JobKind;

typedef struct Job {
    JobKind kind;
    const ModuleFile *module;
    uint64_t address;
    Site site;
    Object object;
    char *name;
    SourcePlace place;
} Job;

struct Catalog {
    Sink *sink;
    IdMap modules; /* hash of its path and build id -> ModuleFile */
    IdMap sites;   /* hash of its description -> id */
    uint32_t last_site;
    GStringChunk *texts;
    GThread *worker;
    GAsyncQueue *to_do;
    GAsyncQueue *done;
    guint unfinished;
};

static void find_symbols(Symbols *symbols, Job *job) {
    if (job->kind == JOB_SITE) {
        job->place = symbols_place(symbols, job->module, job->address, (WireOp)job->site.op);
        job->name = name_with_place(job->site.name, &job->place, job->module, job->address);
        return;
    }
    uint64_t offset = 0;
    g_autofree char *symbol = symbols_name(symbols, job->module, job->address, &offset);
    if (!symbol)
        return;
    g_autofree char *name = symbol_without_number(symbol);
    job->name =
        offset ? g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", name, offset) : g_steal_pointer(&name);
}

static void *work(void *data) {
    Catalog *catalog = data;
    /* Each job would otherwise take the CPU from the collector, or from the program. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    Symbols *symbols = symbols_new();
    Job *job;
    while ((job = g_async_queue_pop(catalog->to_do))->kind != JOB_STOP) {
        if (job->kind == JOB_OPEN)
            symbols_open(symbols, job->module);
        else
            find_symbols(symbols, job);
        g_async_queue_push(catalog->done, job);
    }
    g_free(job);
    symbols_free(symbols);
    return NULL;
}

/* Opening a module goes first, since the file may not be there for long. */
static void submit(Catalog *catalog, Job job) {
    catalog->unfinished++;
    if (!catalog->worker)
        catalog->worker = g_thread_new("weft symbols", work, catalog);
    (job.kind == JOB_OPEN ? g_async_queue_push_front : g_async_queue_push)(catalog->to_do,
                                                                           g_memdup2(&job, sizeof job));
}

Catalog *catalog_new(Sink *sink) {
    Catalog *catalog = g_new(Catalog, 1);
    *catalog = (Catalog){.sink = sink,
                         .last_site = SITE_FIRST_FREE - 1,
                         .texts = g_string_chunk_new(4096),
                         .to_do = g_async_queue_new(),
                         .done = g_async_queue_new()};
    return catalog;
}

static void record_result(Catalog *catalog, Job *job) {
    if (job->kind == JOB_OBJECT && job->name) {
        job->object.name = job->name;
        SINK_RECORD(catalog->sink, OBJECT, &job->object);
    } else if (job->kind == JOB_SITE && (job->place.function || job->place.file || job->name)) {
        g_autofree char *function = symbol_without_parameters(job->place.function ? job->place.function : "");
        if (job->site.op == OP_FUNCTION)
            job->site.name = job->place.function;
        if (job->name)
            job->site.name = job->name;
        job->site.function = function;
        job->site.file = job->place.file;
        job->site.line = job->place.line;
        SINK_RECORD(catalog->sink, SITE, &job->site);
    }
}

void catalog_await(Catalog *catalog, int patience_ms) {
    int64_t deadline_us = g_get_monotonic_time() + patience_ms * INT64_C(1000);
    for (Job *job; catalog->unfinished > 0; catalog->unfinished--) {
        int64_t left_us = deadline_us - g_get_monotonic_time();
        job = left_us > 0 ? g_async_queue_timeout_pop(catalog->done, (guint64)left_us)
                          : g_async_queue_try_pop(catalog->done);
        if (!job)
            return;
        record_result(catalog, job);
        source_place_clear(&job->place);
        g_free(job->name);
        g_free(job);
    }
}

void catalog_finish(Catalog *catalog) {
    if (catalog->worker) {
        submit(catalog, (Job){.kind = JOB_STOP});
        g_thread_join(catalog->worker);
    }
    catalog_await(catalog, 0);
    idmap_clear_full(&catalog->modules, g_free);
    idmap_clear(&catalog->sites);
    g_string_chunk_free(catalog->texts);
    g_async_queue_unref(catalog->to_do);
    g_async_queue_unref(catalog->done);
    g_free(catalog);
}

static uint64_t hash_text(uint64_t seed, const char *text) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

const ModuleFile *catalog_module(Catalog *catalog, const char *path, const char *build_id) {
    uint64_t hash = hash_text(hash_text(0, path), build_id);
    ModuleFile *module = idmap_get_pointer(&catalog->modules, hash);
    if (module)
        return module;
    module = g_new(ModuleFile, 1);
    *module = (ModuleFile){g_string_chunk_insert(catalog->texts, path),
                           g_string_chunk_insert(catalog->texts, build_id)};
    idmap_set_pointer(&catalog->modules, hash, module);
    submit(catalog, (Job){.kind = JOB_OPEN, .module = module});
    return module;
}

uint32_t catalog_site(Catalog *catalog, Site site, const ModuleFile *module) {
    const int64_t numbers[] = {site.op, site.line, site.address, (intptr_t)module};
    uint64_t hash = hash_text(
        hash_text(hash_text(XXH3_64bits(numbers, sizeof numbers), site.name), site.function), site.file);
    site.id = (int64_t)idmap_get(&catalog->sites, hash);
    if (site.id != 0)
        return (uint32_t)site.id;
    if (catalog->last_site == WIRE_MAX_SITES - 1)
        return SITE_LOST;
    site.id = ++catalog->last_site;
    /* Names made at run time can come by the million. A site that is met again merely gets a second id. */
    if (site.id % MOST_REMEMBERED_SITES == 0)
        idmap_clear(&catalog->sites);
    *idmap_at(&catalog->sites, hash) = (uint64_t)site.id;
    site.module = module ? module->path : NULL;
    SINK_RECORD(catalog->sink, SITE, &site);
    if (module) {
        site.name = g_string_chunk_insert_const(catalog->texts, site.name);
        submit(catalog,
               (Job){.kind = JOB_SITE, .module = module, .address = (uint64_t)site.address, .site = site});
    }
    return (uint32_t)site.id;
}

void catalog_object(Catalog *catalog, const Object *object, const ModuleFile *module, uint64_t address) {
    SINK_RECORD(catalog->sink, OBJECT, object);
    if (module)
        submit(catalog, (Job){.kind = JOB_OBJECT, .module = module, .address = address, .object = *object});
}
