#include "analysis/mpi/mpi_world.h"

typedef struct Member {
    const TraceThread *thread;
    uint32_t job;
} Member;

static bool is_communicator(const Object *object) {
    return object->kind == OBJECT_COMMUNICATOR || object->kind == OBJECT_WINDOW;
}

/* Also gives each process its world, which is the first communicator that it used. */
static void find_communicators(MpiWorld *world, IdMap *worlds) {
    g_auto(IdMap) by_identity = {0};
    for (guint i = 0; i < world->trace->objects->len; i++) {
        const Object *object = world->trace->objects->pdata[i];
        if (!is_communicator(object))
            continue;
        uint64_t *number = idmap_at(&by_identity, (uint64_t)object->identity);
        Communicator communicator = {(uint32_t)object->id, membership_size((uint64_t)object->peer)};
        if (*number == 0)
            *number = g_array_append_val(world->communicators, communicator)->len;
        *idmap_at(&world->communicators_by_object, (uint32_t)object->id) = *number;
        const Object *first = idmap_get_pointer(worlds, (uint64_t)object->process);
        if (!first || object->id < first->id)
            idmap_set_pointer(worlds, (uint64_t)object->process, object);
    }
}

static int compare_members(const void *a, const void *b) {
    const Member *first = a;
    const Member *second = b;
    if (first->job != second->job)
        return first->job < second->job ? -1 : 1;
    return (first->thread->record.rank > second->thread->record.rank) -
           (first->thread->record.rank < second->thread->record.rank);
}

static GArray *find_members(MpiWorld *world, const IdMap *worlds) {
    GArray *members = g_array_new(FALSE, FALSE, sizeof(Member));
    g_auto(IdMap) jobs_by_identity = {0};
    for (guint i = 0; i < world->trace->threads->len; i++) {
        const TraceThread *thread = world->trace->threads->pdata[i];
        const Object *own_world = idmap_get_pointer(worlds, (uint64_t)thread->process->id);
        world->rank_of_thread[i] = NOT_IN_TRACE;
        if (!own_world || thread->record.rank < 0 || thread->record.rank > INT32_MAX)
            continue;
        uint64_t *job = idmap_at(&jobs_by_identity, (uint64_t)own_world->identity);
        if (*job == 0)
            *job = g_array_append_vals(world->jobs, &(MpiJob){membership_size((uint64_t)own_world->peer)}, 1)
                       ->len;
        g_array_append_vals(members, &(Member){thread, (uint32_t)*job - 1}, 1);
    }
    g_array_sort(members, compare_members);
    return members;
}

static void *find_world(Analysis *analysis) {
    MpiWorld *world = g_new(MpiWorld, 1);
    *world = (MpiWorld){
        analysis->trace, g_array_new(FALSE, FALSE, sizeof(MpiJob)), g_array_new(FALSE, FALSE, sizeof(Rank)),
        g_array_new(FALSE, FALSE, sizeof(Communicator)), g_new(uint32_t, analysis->trace->threads->len)};
    g_auto(IdMap) worlds = {0};
    find_communicators(world, &worlds);
    g_autoptr(GArray) members = find_members(world, &worlds);
    for (guint i = 0; i < members->len; i++) {
        const Member *member = &g_array_index(members, Member, i);
        if (i == 0 || compare_members(member - 1, member) != 0) {
            MpiJob *job = &g_array_index(world->jobs, MpiJob, member->job);
            if (job->rank_count++ == 0)
                job->first_rank = world->ranks->len;
            Rank rank = {member->job, (int32_t)member->thread->record.rank, g_ptr_array_new()};
            g_array_append_val(world->ranks, rank);
        }
        world->rank_of_thread[member->thread->index] = world->ranks->len - 1;
        g_ptr_array_add(mpi_rank(world, world->ranks->len - 1)->threads, (void *)member->thread);
    }
    return world;
}

static void free_world(void *data) {
    MpiWorld *world = data;
    for (guint i = 0; i < world->ranks->len; i++)
        g_ptr_array_unref(mpi_rank(world, i)->threads);
    g_array_unref(world->jobs);
    g_array_unref(world->ranks);
    g_array_unref(world->communicators);
    g_free(world->rank_of_thread);
    idmap_clear(&world->communicators_by_object);
    g_free(world);
}

const MpiWorld *mpi_world_of(Analysis *analysis) {
    static const SharedResult kind = {find_world, free_world, .ignores_selection = true};
    return analysis_result(analysis, &kind);
}

bool rank_is_selected(const Rank *rank, const Selection *selection) {
    for (guint i = 0; i < rank->threads->len; i++) {
        if (selection_has_thread(selection, ((const TraceThread *)rank->threads->pdata[i])->id))
            return true;
    }
    return false;
}

uint32_t mpi_rank_numbered(const MpiWorld *world, uint32_t job, int32_t number) {
    const MpiJob *in = mpi_job(world, job);
    const Rank *ranks = mpi_rank(world, in->first_rank);
    uint32_t place = (uint32_t)COUNT_EARLY(i, in->rank_count, ranks[i].number < number);
    return place < in->rank_count && ranks[place].number == number ? in->first_rank + place : NOT_IN_TRACE;
}
