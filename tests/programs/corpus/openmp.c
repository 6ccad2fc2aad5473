/* Faults of OpenMP programs. Tests find lines by their trailing comments. */
#include "harness.h"

#include <omp.h>

enum {
    ROUNDS = 10
};

static void imbalance(void) {
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel for schedule(static) /* imbalance */
        for (int i = 0; i < 8; i++)
            work(!planted ? 3000 : i < 4 ? 1000 : 5000);
    }
}

static void barriers(void) {
#pragma omp parallel /* barriers */
    for (int round = 0; round < ROUNDS; round++) {
        work(!planted ? 12000 : omp_get_thread_num() == 0 ? 20000 : 4000);
#pragma omp barrier
    }
}

static void turns(void) {
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel /* turns */
        work(!planted ? 6000 : omp_get_thread_num() == round % 2 ? 10000 : 2000);
    }
}

static void critical(void) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 200; i++) {
        work(planted ? 100 : 1000);
#pragma omp critical(tally) /* critical */
        work(planted ? 900 : 0);
    }
}

static void serial(void) {
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel
        work(planted ? 6000 : 12000);
        work_in("reduce", planted ? 12000 : 0);
    }
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 40; i++) {
        if (planted && i == 39) {
#pragma omp task /* tasks */
            work(120000);
        } else {
#pragma omp task
            work(planted ? 3000 : 6000);
        }
        if (i == 38) {
#pragma omp taskwait
        }
    }
}

static void crumb(void) {
    for (volatile int i = 0; i < 10; i++) {
    }
}

static void piece(void) {
    if (planted)
        crumb();
    else
        work(50);
}

static void small_chunks(void) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < (planted ? 1000000 : 2000); i++) /* small chunks */
        piece();
}

static void small_tasks(void) {
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < (planted ? 200000 : 2000); i++) {
#pragma omp task /* small tasks */
        piece();
    }
}

static void small_regions(void) {
    for (int i = 0; i < (planted ? 30000 : 10); i++) {
#pragma omp parallel /* small regions */
        planted ? crumb() : work(6000);
    }
}

int main(int argc, char **argv) {
    static const Mode modes[] = {{"imbalance", imbalance},
                                 {"barriers", barriers},
                                 {"critical", critical},
                                 {"serial", serial},
                                 {"tasks", tasks},
                                 {"turns", turns},
                                 {"small chunks", small_chunks},
                                 {"small tasks", small_tasks},
                                 {"small regions", small_regions},
                                 {0}};
    return run_mode(argc, argv, modes);
}
