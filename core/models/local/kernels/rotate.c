/* Parts one layer's projections into queries, keys and values, and gives the first two their norm and position.
 * SIZE is that of a head, and GROUP query heads share each key head. */
#include "vectors.h"

#define HALF (PARTS / 2)
_Static_assert(PARTS % 2 == 0, "this shape is left to PyTorch");

static void place(stored *to, const stored *from, const stored *weight, double epsilon, const stored *cos,
                  const stored *sin) {
    floats x[PARTS], squares = {0};
    EACH(p, PARTS) x[p] = load(from + p * LANES);
    if (weight) {
        EACH(p, PARTS) squares += x[p] * x[p];
        float scale = 1 / __builtin_sqrt(total(squares)[0] / SIZE + epsilon);
        EACH(p, PARTS) x[p] *= scale * load(weight + p * LANES);
    }
    EACH(p, PARTS) {
        floats partner = p < HALF ? -x[p + HALF] : x[p - HALF];
        store(to + p * LANES, cos ? x[p] * load(cos + p * LANES) + partner * load(sin + p * LANES) : x[p]);
    }
}

/* query: [rows, key heads * GROUP, SIZE]. key, value: [rows, key heads, SIZE]. mixed: each row's three, end to end.
 * query_weight, key_weight: [SIZE], or null for no norm. cos, sin: [rows, SIZE], or null for no rotation. */
void rotate(stored *query, stored *key, stored *value, const stored *mixed, const stored *query_weight,
            const stored *key_weight, const stored *cos, const stored *sin, long rows, long key_heads, double epsilon,
            long threads) {
    long keys = key_heads * SIZE, queries = GROUP * keys;
#pragma omp parallel for num_threads(threads) if (rows > 16)
    for (long row = 0; row < rows; row++) {
        const stored *from = mixed + row * (queries + 2 * keys);
        const stored *own_cos = cos ? cos + row * SIZE : 0, *own_sin = sin ? sin + row * SIZE : 0;
        for (long at = 0; at < queries; at += SIZE)
            place(query + row * queries + at, from + at, query_weight, epsilon, own_cos, own_sin);
        for (long at = 0; at < keys; at += SIZE)
            place(key + row * keys + at, from + queries + at, key_weight, epsilon, own_cos, own_sin);
        memcpy(value + row * keys, from + queries + keys, keys * sizeof(stored));
    }
}
