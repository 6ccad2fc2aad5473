/* A file that is cut or corrupt gives exactly its intact blocks, and says that something is missing. */
#include "store/merge.h"
#include "support/script.h"
#include "support/unit.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct Block {
    Extent extent;
    BlockType type;
    uint32_t thread; /* 0 unless it holds events */
    BlockInfo info;
} Block;

typedef struct Victim {
    Scripted scripted;
    int fd;
    Bytes original;
    GArray *blocks;
} Victim;

static void victim_clear(Victim *victim) {
    close(victim->fd);
    scripted_clear(&victim->scripted);
    bytes_clear(&victim->original);
    g_array_unref(victim->blocks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Victim, victim_clear)

static Victim victim_new(uint32_t events, uint32_t longest_turn) {
    Mix mix = {.seed = 3,
               .events = events,
               .usual_depth = 4,
               .call_percent = 10,
               .lock_count = 3,
               .lock_percent = 10,
               .fault_percent = 2};
    Victim victim = {.scripted = scripted_write(mix, 2, longest_turn, 1),
                     .blocks = g_array_new(FALSE, FALSE, sizeof(Block))};
    victim.fd = open(victim.scripted.path, O_RDWR | O_CLOEXEC);
    assert_true(g_file_get_contents(victim.scripted.path, (char **)&victim.original.data,
                                    &victim.original.size, NULL));
    size_t size = victim.original.size;

    g_auto(Bytes) buffer = {0};
    for (uint64_t offset = sizeof(FileHeader); offset < size;) {
        ByteReader payload;
        Block block = {0};
        block.type = block_find(victim.fd, offset, size, &buffer, &payload, &block.extent);
        assert_int_equal(block.extent.offset, offset);
        BlockView view;
        if (block.type == BLOCK_EVENTS && block_view(payload, &view)) {
            block.thread = view.track.thread;
            block.info = view.info;
        }
        g_array_append_val(victim.blocks, block);
        offset += block.extent.size;
    }
    return victim;
}

static void overwrite(const Victim *victim, const uint8_t *data, Extent extent) {
    assert_int_equal(pwrite(victim->fd, data, extent.size, (off_t)extent.offset), extent.size);
}

static void restore(const Victim *victim, Extent extent) {
    overwrite(victim, victim->original.data + extent.offset, extent);
}

static bool overlap(Extent a, Extent b) {
    return a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

/* The next recorded step. Whatever the damage, the steps on the way must keep `depth` balanced. */
static const Step *next_recorded(Walker *walker, uint32_t *depth) {
    for (const Step *step; (step = walker_next(walker));) {
        *depth -= step_shape(step) == SHAPE_END;
        assert_int_equal(step->depth, *depth);
        *depth += step_shape(step) == SHAPE_BEGIN;
        if (step->origin == STEP_RECORDED)
            return step;
    }
    assert_int_equal(*depth, 0);
    return NULL;
}

static void check_block(Walker *walker, uint32_t *depth, const Script *script, const BlockInfo *info,
                        bool has_sites) {
    for (uint64_t i = info->first_ordinal; i < info->first_ordinal + info->count; i++) {
        const ModelStep *expected = model_step(script->steps, i);
        if (expected->origin != STEP_RECORDED)
            continue;
        const Step *step = next_recorded(walker, depth);
        assert_non_null(step);
        assert_int_equal(step->ordinal, i);
        assert_int_equal(step->time, expected->time);
        if (has_sites)
            script_check_step(script, step, expected);
    }
}

static void check_intact_blocks(const Victim *victim, Trace *trace, Extent harm) {
    const Block *blocks = (const Block *)victim->blocks->data;
    for (guint i = 0; i < victim->scripted.scripts->len; i++) {
        const Script *script = victim->scripted.scripts->pdata[i];
        const TraceThread *thread = trace_thread(trace, script->thread);
        g_autoptr(Walker) walker =
            thread ? walker_new(trace, thread, LANE_PROGRAM, 0, INT64_MAX, OPS_ALL) : NULL;
        uint32_t depth = 0;
        for (const Block *block = blocks; block < blocks + victim->blocks->len; block++) {
            if (block->thread != script->thread || overlap(block->extent, harm))
                continue;
            assert_non_null(walker);
            check_block(walker, &depth, script, &block->info, !overlap(blocks[0].extent, harm));
        }
        assert_null(walker ? next_recorded(walker, &depth) : NULL);
    }
}

TEST(a_file_cut_at_any_offset_gives_the_blocks_before_the_cut) {
    g_auto(Victim) victim = victim_new(100, 40);
    for (size_t size = victim.original.size; size-- > 0;) {
        assert_int_equal(ftruncate(victim.fd, (off_t)size), 0);
        g_autoptr(GError) error = NULL;
        g_autoptr(Trace) trace = trace_open(victim.scripted.path, &error);
        if (size < sizeof(FileHeader)) {
            assert_non_null(strstr(error->message, size ? "cut short" : "empty"));
            continue;
        }
        assert_non_null(trace);
        assert_int_equal(trace->ending, TRACE_CUT);
        check_intact_blocks(&victim, trace, (Extent){size, victim.original.size});
    }
}

TEST(a_flipped_bit_costs_only_its_block_and_is_reported) {
    g_auto(Victim) victim = victim_new(100, 40);
    for (Extent harm = {sizeof(FileHeader), 1}; harm.offset < victim.original.size; harm.offset++) {
        overwrite(&victim, &(uint8_t){victim.original.data[harm.offset] ^ 1 << harm.offset % 8}, harm);
        g_autoptr(Trace) trace = trace_open(victim.scripted.path, NULL);
        assert_non_null(trace);
        check_intact_blocks(&victim, trace, harm);
        g_autoptr(GArray) damage = trace_find_damage(trace);
        if (harm.offset < victim.original.size - TRAILER_BYTES)
            assert_int_equal(damage->len, 1);
        else
            assert_int_equal(trace->ending, TRACE_CUT);
        restore(&victim, harm);
    }
}

TEST(a_lost_block_is_reported_with_its_thread_time_and_count) {
    g_auto(Victim) victim = victim_new(100, 40);
    const Block *block = (const Block *)victim.blocks->data;
    while (block->type != BLOCK_EVENTS)
        block++;
    overwrite(&victim, (const uint8_t *)"lost", (Extent){block->extent.offset, 4});
    g_autoptr(Trace) trace = trace_open(victim.scripted.path, NULL);
    g_autoptr(GArray) damage = trace_find_damage(trace);
    assert_int_equal(damage->len, 1);
    const TraceGap *gap = (const TraceGap *)damage->data;
    assert_int_equal(gap->thread, block->thread);
    assert_int_equal(gap->start_ns, block->info.first_ticks);
    assert_int_equal(gap->end_ns, block->info.last_ticks);
    assert_int_equal(gap->lost, block->info.count);
}

static void read_everything(const Victim *victim) {
    g_autoptr(Trace) trace = trace_open(victim->scripted.path, NULL);
    assert_non_null(trace);
    for (guint i = 0; i < trace->threads->len; i++) {
        for (int64_t from_ns = 0; from_ns <= 5000; from_ns += 5000) {
            g_autoptr(Walker) walker =
                walker_new(trace, trace->threads->pdata[i], LANE_PROGRAM, from_ns, INT64_MAX, OPS_ALL);
            uint32_t depth = 0;
            for (const Step *step; (step = next_recorded(walker, &depth));)
                assert_true(step->time >= step_start(step));
        }
    }
    g_array_unref(trace_find_damage(trace));
}

TEST(nonsense_behind_a_valid_checksum_still_gives_balanced_steps) {
    g_auto(Victim) victim = victim_new(800, 300);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(Bytes) forged = {0};
    for (guint round = 0; round < 3000; round++) {
        const Block *block = &g_array_index(victim.blocks, Block, round % victim.blocks->len);
        forged.size = 0;
        bytes_put(&forged, victim.original.data + block->extent.offset, block->extent.size);
        for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
            forged.data[g_rand_int_range(random, BLOCK_HEADER_BYTES, (gint32)forged.size)] =
                (uint8_t)g_rand_int(random);
        block_end(&forged, 0, block->type);
        overwrite(&victim, forged.data, block->extent);
        /* Without its trailer the file is scanned, and the index no longer vouches for the block. */
        Extent last_byte = {victim.original.size - 1, 1};
        if (g_rand_boolean(random))
            overwrite(&victim, &(uint8_t){0xff}, last_byte);
        read_everything(&victim);
        restore(&victim, block->extent);
        restore(&victim, last_byte);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_at_any_offset_gives_the_blocks_before_the_cut),
        cmocka_unit_test(a_flipped_bit_costs_only_its_block_and_is_reported),
        cmocka_unit_test(a_lost_block_is_reported_with_its_thread_time_and_count),
        cmocka_unit_test(nonsense_behind_a_valid_checksum_still_gives_balanced_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
