#include "model/dense_map.h"
#include "model/ranking.h"
#include "support/unit.h"

static int64_t weight_in(void *weights, size_t item) {
    return ((const int64_t *)weights)[item];
}

static int compare_items(const void *a, const void *b, void *weights) {
    int64_t first = weight_in(weights, *(const uint32_t *)a);
    int64_t second = weight_in(weights, *(const uint32_t *)b);
    return (first < second) - (first > second);
}

static void assert_ranked_as_by_stable_sort(int64_t *weights, uint32_t count) {
    g_autofree uint32_t *expected = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        expected[i] = i;
    g_qsort_with_data(expected, (int)count, sizeof *expected, compare_items, weights);
    g_auto(Ranking) ranking = {count, weight_in, weights};
    for (uint32_t place = 0; place < count; place++)
        assert_int_equal(ranking_at(&ranking, place), expected[place]);
}

TEST(a_ranking_puts_the_heaviest_first_and_keeps_ties_in_order) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const int64_t extremes[] = {INT64_MIN, INT64_MAX, -1, 0};
    const uint32_t counts[] = {1, 7, 1024, 1025, 2048, 2049, 20000};
    for (size_t size = 0; size < G_N_ELEMENTS(counts); size++) {
        g_autofree int64_t *weights = g_new(int64_t, counts[size]);
        for (size_t shape = 0; shape < 6; shape++) {
            for (int64_t i = 0; i < counts[size]; i++) {
                int64_t any = (int32_t)g_rand_int(random);
                weights[i] =
                    (int64_t[]){i, -i, INT64_MIN, any % 5, any * INT32_MAX, extremes[any & 3]}[shape];
            }
            assert_ranked_as_by_stable_sort(weights, counts[size]);
        }
    }
}

TEST(a_dense_map_keeps_near_and_far_keys_apart_and_in_place) {
    g_auto(DenseMap) map = {0};
    assert_int_equal(dense_map_get(&map, 0), 0);
    uint64_t *last = dense_map_at(&map, UINT64_MAX);
    *last = 7;
    for (uint64_t i = 0; i < 50000; i++) {
        *dense_map_at(&map, 2 * i) = i + 1;
        *dense_map_at(&map, (i + 1) << 32) = i + 2;
    }
    for (uint64_t i = 0; i < 50000; i++) {
        assert_int_equal(dense_map_get(&map, 2 * i), i + 1);
        assert_int_equal(dense_map_get(&map, 2 * i + 1), 0);
        assert_int_equal(dense_map_get(&map, (i + 1) << 32), i + 2);
    }
    assert_ptr_equal(dense_map_at(&map, UINT64_MAX), last);
    assert_int_equal(*last, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ranking_puts_the_heaviest_first_and_keeps_ties_in_order),
        cmocka_unit_test(a_dense_map_keeps_near_and_far_keys_apart_and_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
