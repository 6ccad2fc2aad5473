/* Binary search, and comparing for sorts. */
#ifndef WEFT_MODEL_SEARCH_H
#define WEFT_MODEL_SEARCH_H

#include <stddef.h>
#include <stdint.h>

/* What a sort wants to know of two numbers: -1, 0 or 1 as the first is less, equal or greater. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_int64(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* How many of `count` items are early. `is_early` is an expression of `index`, which this declares, and holds
 * for the first items and for no others. The result is thus the position of the first one that is not. */
#define COUNT_EARLY(index, count, is_early) \
    ({ \
        size_t early_ = 0; \
        for (size_t late_ = (count); early_ < late_;) { \
            size_t index = early_ + (late_ - early_) / 2; \
            if (is_early) \
                early_ = index + 1; \
            else \
                late_ = index; \
        } \
        early_; \
    })

#endif
