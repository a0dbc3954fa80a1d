/* Updates each head's recurrent memory and reads it with two probes, in one pass over memory.
 * GROUP is the size of a key, and SIZE that of a value. Everything is float32. */
#include "vectors.h"

/* recalled: [heads, 2, SIZE]. memory: [heads, GROUP, SIZE]. probes: [heads, 2, GROUP].
 * updates: [heads, held, GROUP + SIZE + 1], each a key, a change and a log decay. The first is applied. */
void settle(float *recalled, float *memory, const float *updates, const float *probes, long heads, long held,
            long threads) {
#pragma omp parallel for num_threads(threads)
    for (long head = 0; head < heads; head++) {
        const float *key = updates + head * held * (GROUP + SIZE + 1), *probe = probes + head * 2 * GROUP;
        floats decay = exponential(all(key[GROUP + SIZE])), change[PARTS], sums[2][PARTS] = {0};
        UNROLLED(p, PARTS) change[p] = load(key + GROUP + p * LANES);
        EACH(k, GROUP) UNROLLED(p, PARTS) {
            float *cell = memory + (head * GROUP + k) * SIZE + p * LANES;
            floats updated = load(cell) * decay + change[p] * key[k];
            store(cell, updated);
            UNROLLED(r, 2) sums[r][p] += updated * probe[r * GROUP + k];
        }
        EACH(r, 2) EACH(p, PARTS) store(recalled + (head * 2 + r) * SIZE + p * LANES, sums[r][p]);
    }
}
