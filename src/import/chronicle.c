#include "import/chronicle.h"

#include "import/chronicle_parts.h"
#include "import/limits.h"
#include "model/span_args.h"

#include <xxhash.h>

enum {
    MOST_OWN_RANK = 1 << 20,
    /* What a name may stand for, beside a site of each op. */
    NAME_OF_CALL = 128,
    NAME_OF_CHANNEL = 254,
    NAME_OF_FILE,
    NAME_ALONE
};

static void free_node(void *data) {
    Node *node = data;
    idmap_clear(&node->tasks);
    idmap_clear(&node->communicators);
    idmap_clear(&node->files);
    g_free(node);
}

static void free_task(void *task) {
    g_array_unref(((Task *)task)->open_spans);
    g_free(task);
}

Chronicle *chronicle_new(Sink *sink) {
    Chronicle *chronicle = g_new(Chronicle, 1);
    *chronicle =
        (Chronicle){sink,
                    sorter_new(SORTER_RUN_BYTES),
                    g_string_chunk_new(64 << 10),
                    .nodes = g_ptr_array_new_with_free_func(free_node),
                    .tasks = g_ptr_array_new_with_free_func(free_task),
                    .places = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Place)), SITE_FIRST_FREE),
                    .channels = g_ptr_array_new(),
                    .library = "the message library",
                    .origin_ns = INT64_MAX};
    chronicle_channel(chronicle, "messages");
    chronicle->note_site = chronicle_site(chronicle, OP_NOTE, "%s");
    return chronicle;
}

void chronicle_free(Chronicle *chronicle) {
    sorter_free(chronicle->sorter);
    g_string_chunk_free(chronicle->texts);
    g_ptr_array_unref(chronicle->nodes);
    g_ptr_array_unref(chronicle->tasks);
    g_array_unref(chronicle->places);
    g_ptr_array_unref(chronicle->channels);
    idmap_clear(&chronicle->nodes_by_number);
    idmap_clear(&chronicle->by_name);
    idmap_clear(&chronicle->numbered);
    g_free(chronicle);
}

const char *chronicle_excess(const Chronicle *chronicle) {
    return import_excess(chronicle->tasks->len, chronicle->by_name.count, chronicle->text_bytes);
}

void chronicle_renumber_nodes(Chronicle *chronicle) {
    chronicle->renumbers = TRUE;
}

void chronicle_name_library(Chronicle *chronicle, const char *name) {
    chronicle->library = name;
}

void chronicle_hide_waits(Chronicle *chronicle) {
    chronicle->hides_waits = TRUE;
}

Task *chronicle_task(Chronicle *chronicle, int64_t number, int64_t thread) {
    Node *node = idmap_get_pointer(&chronicle->nodes_by_number, (uint64_t)number);
    if (G_UNLIKELY(!node)) {
        node = g_memdup2(&(Node){number}, sizeof *node);
        g_ptr_array_add(chronicle->nodes, node);
        idmap_set_pointer(&chronicle->nodes_by_number, (uint64_t)number, node);
        chronicle->renumbers |= number >= MOST_OWN_RANK;
    }
    Task *task = idmap_get_pointer(&node->tasks, (uint64_t)thread);
    if (G_LIKELY(task))
        return task;
    task = g_new(Task, 1);
    *task = (Task){number,
                   thread,
                   .parent_node = NO_NODE,
                   .index = chronicle->tasks->len,
                   .first_ns = INT64_MAX,
                   .last_ns = INT64_MIN,
                   .home = node,
                   .open_spans = open_spans_new()};
    g_ptr_array_add(chronicle->tasks, task);
    idmap_set_pointer(&node->tasks, (uint64_t)thread, task);
    return task;
}

/* If the id is still 0, the name is replaced by the chronicle's own copy. */
static uint64_t *id_of(Chronicle *chronicle, uint64_t kind, const char **name) {
    size_t length = strlen(*name);
    uint64_t *id = idmap_at(&chronicle->by_name, XXH3_64bits_withSeed(*name, length, kind));
    if (G_UNLIKELY(!*id)) {
        *name = g_string_chunk_insert(chronicle->texts, *name);
        chronicle->text_bytes += length + 1;
    }
    return id;
}

const char *chronicle_text(Chronicle *chronicle, const char *text) {
    uint64_t *copy = id_of(chronicle, NAME_ALONE, &text);
    return (const char *)(uintptr_t)(*copy ?: (*copy = (uintptr_t)text));
}

static uint32_t site_for(Chronicle *chronicle, uint64_t kind, Place place) {
    uint64_t *site = id_of(chronicle, kind, &place.name);
    if (!*site)
        *site = g_array_append_val(chronicle->places, place)->len - 1;
    return (uint32_t)*site;
}

uint32_t chronicle_site(Chronicle *chronicle, WireOp op, const char *name) {
    return site_for(chronicle, op, (Place){name, op});
}

uint32_t chronicle_call_site(Chronicle *chronicle, CallRole role, const char *name) {
    return site_for(chronicle, NAME_OF_CALL + role, (Place){name, OP_MPI_CALL, role});
}

static const char *numbered_name(Chronicle *chronicle, const Place *base, uint32_t number) {
    g_autofree char *name = g_strdup_printf("%s %u", base->name, number);
    return chronicle_text(chronicle, name);
}

uint32_t chronicle_numbered_site(Chronicle *chronicle, uint32_t base_site, uint32_t number) {
    uint64_t *site = idmap_at(&chronicle->numbered, (uint64_t)base_site << 32 | number);
    if (*site)
        return (uint32_t)*site;
    Place *base = place_of(chronicle, base_site);
    Place place = {base->name, base->op, base->role};
    *site = chronicle->places->len;
    if (base->first_numbered) {
        place.name = numbered_name(chronicle, base, number);
        place_of(chronicle, base->first_numbered)->name = numbered_name(chronicle, base, base->first_number);
    } else {
        base->first_numbered = (uint32_t)*site;
        base->first_number = number;
    }
    g_array_append_val(chronicle->places, place);
    return (uint32_t)*site;
}

uint32_t chronicle_channel(Chronicle *chronicle, const char *name) {
    uint64_t *count = id_of(chronicle, NAME_OF_CHANNEL, &name);
    if (!*count) {
        g_ptr_array_add(chronicle->channels, (void *)name);
        *count = chronicle->channels->len;
    }
    return (uint32_t)*count - 1;
}

uint32_t chronicle_add_object(Chronicle *chronicle, Object object) {
    object.id = ++chronicle->object_count;
    SINK_RECORD(chronicle->sink, OBJECT, &object);
    return chronicle->object_count;
}

uint32_t chronicle_file(Chronicle *chronicle, const char *path) {
    uint64_t *file = id_of(chronicle, NAME_OF_FILE, &path);
    if (!*file)
        *file = chronicle_add_object(chronicle, (Object){.kind = OBJECT_FILE, .name = path});
    return (uint32_t)*file;
}

void chronicle_touch(Chronicle *chronicle, Task *task, int64_t ns) {
    task->first_ns = MIN(task->first_ns, ns);
    task->last_ns = MAX(task->last_ns, ns);
    chronicle->origin_ns = MIN(chronicle->origin_ns, ns);
}

static inline uint64_t *add(Chronicle *chronicle, Task *task, int64_t ns, DeedKind kind, uint32_t site,
                            size_t word_bytes) {
    chronicle_touch(chronicle, task, ns);
    Deed *deed = sorter_add(chronicle->sorter, ns, 0, sizeof *deed + word_bytes);
    *deed = (Deed){task->index, site, kind};
    task->untold++;
    return deed->words;
}

void chronicle_enter(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site) {
    task->has_entered = TRUE;
    add(chronicle, task, ns, DEED_ENTER, site, 0);
}

void chronicle_leave(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site) {
    place_of(chronicle, site)->is_left = TRUE;
    add(chronicle, task, ns, DEED_LEAVE, site, 0);
}

void chronicle_mark(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site) {
    place_of(chronicle, site)->is_marked = TRUE;
    add(chronicle, task, ns, DEED_MARK, site, 0);
}

void chronicle_span(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site, int64_t duration_ns,
                    const Transfer *transfer) {
    chronicle_touch(chronicle, task, ns + duration_ns);
    uint64_t *words =
        add(chronicle, task, ns, DEED_SPAN, site, sizeof duration_ns + (transfer ? sizeof *transfer : 0));
    words[0] = (uint64_t)duration_ns;
    if (transfer)
        memcpy(words + 1, transfer, sizeof *transfer);
}

void chronicle_count(Chronicle *chronicle, Task *task, int64_t ns, uint32_t site, uint64_t value) {
    *add(chronicle, task, ns, DEED_INSTANT, site, sizeof value) = value;
}

void chronicle_note(Chronicle *chronicle, Task *task, int64_t ns, const char *text) {
    uint64_t words[WIRE_MAX_ARGS];
    size_t size = event_text_pack(words, text, strlen(text)) * sizeof *words;
    memcpy(add(chronicle, task, ns, DEED_INSTANT, chronicle->note_site, size), words, size);
}

void chronicle_send(Chronicle *chronicle, Task *task, int64_t ns, Mail mail) {
    chronicle->has_mail = TRUE;
    memcpy(add(chronicle, task, ns, DEED_SEND, 0, sizeof mail), &mail, sizeof mail);
}

void chronicle_receive(Chronicle *chronicle, Task *task, int64_t ns, Mail mail) {
    chronicle->has_mail = TRUE;
    memcpy(add(chronicle, task, ns, DEED_RECEIVE, 0, sizeof mail), &mail, sizeof mail);
}

void chronicle_skip(Chronicle *chronicle) {
    chronicle->skipped++;
}

static void describe_sites(Chronicle *chronicle) {
    for (uint32_t site = SITE_FIRST_FREE; site < chronicle->places->len; site++) {
        Place *place = place_of(chronicle, site);
        g_autoptr(GString) name = g_string_new(place->name);
        if (place->is_marked && !place->is_left) {
            place->op = OP_NOTE;
            g_string_replace(name, "%", "%%", 0);
        }
        SINK_RECORD(chronicle->sink, SITE, &(Site){site, place->op, name->str});
    }
}

static int compare_tasks(const void *a, const void *b) {
    const Task *first = *(const Task *const *)a;
    const Task *second = *(const Task *const *)b;
    if (first->node != second->node)
        return first->node < second->node ? -1 : 1;
    return (first->thread > second->thread) - (first->thread < second->thread);
}

/* `task` is the node's first. */
static void describe_node(Chronicle *chronicle, const Task *task, uint32_t process) {
    Node *node = task->home;
    node->process = process;
    if (task->may_only_launch && !task->has_entered)
        node->rank = RANK_LAUNCHER;
    else if (node->number < 0)
        node->rank = node->number == RANK_LAUNCHER ? RANK_LAUNCHER : RANK_NONE;
    else
        node->rank = chronicle->renumbers ? chronicle->rank_count : node->number;
    chronicle->rank_count = (uint32_t)MAX(chronicle->rank_count, node->rank + 1);
    g_autofree char *name = g_strdup_printf("node %" G_GINT64_FORMAT, node->number);
    SINK_RECORD(chronicle->sink, PROCESS,
                &(Process){process, node->number, task->parent_node == NO_NODE ? -1 : task->parent_node,
                           .name = task->program ?: name, .host = task->host});
}

static uint32_t creator_of(Chronicle *chronicle, const Task *task) {
    const Node *node = idmap_get_pointer(&chronicle->nodes_by_number, (uint64_t)task->parent_node);
    const Task *parent = node ? idmap_get_pointer(&node->tasks, (uint64_t)node->number) : NULL;
    return parent ? chronicle_add_object(chronicle, (Object){.kind = OBJECT_THREAD, .identity = parent->id})
                  : 0;
}

static void describe_task(Chronicle *chronicle, const Task *task) {
    g_autofree char *name =
        task->home->tasks.count > 1
            ? g_strdup_printf("node %" G_GINT64_FORMAT " thread %" G_GINT64_FORMAT, task->node, task->thread)
            : g_strdup_printf("node %" G_GINT64_FORMAT, task->node);
    SINK_RECORD(chronicle->sink, THREAD,
                &(Thread){task->id, task->home->process, task->thread, task->name ?: name,
                          .creator = creator_of(chronicle, task),
                          .start_ticks = task->first_ns - chronicle->origin_ns,
                          .end_ticks = task->last_ns - chronicle->origin_ns, .ending = THREAD_EXITED,
                          .cpu_ns = -1, .rank = task->home->rank});
}

static void describe_tasks(Chronicle *chronicle) {
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    g_ptr_array_extend(tasks, chronicle->tasks, NULL, NULL);
    g_ptr_array_sort(tasks, compare_tasks);
    for (guint i = 0, processes = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        task->id = i + 1;
        if (!task->home->process)
            describe_node(chronicle, task, ++processes);
    }
    for (guint i = 0; i < tasks->len; i++)
        describe_task(chronicle, tasks->pdata[i]);
}

gboolean chronicle_finish(Chronicle *chronicle, int64_t *origin_ns, GError **error) {
    chronicle->message_sites = (MessageSites){chronicle_site(chronicle, OP_MPI_MESSAGE, "message out"),
                                              chronicle_site(chronicle, OP_MPI_MESSAGE, "message in"),
                                              chronicle_site(chronicle, OP_MPI_FINISH, "message arrives")};
    describe_sites(chronicle);
    describe_tasks(chronicle);
    chronicle_tell(chronicle);
    gboolean is_mpi = g_str_equal(chronicle->library, "MPI");
    if (chronicle->tasks->len == 0 || (!is_mpi && chronicle->hides_waits))
        sink_fact(chronicle->sink, FACT_NO_WAITS, 1, NULL);
    if (!is_mpi)
        sink_fact(chronicle->sink, FACT_LIBRARY, 0, chronicle->library);
    sink_fact(chronicle->sink, FACT_SKIPPED, chronicle->skipped, NULL);
    *origin_ns = chronicle->tasks->len > 0 ? chronicle->origin_ns : 0;
    return sorter_check(chronicle->sorter, error);
}
