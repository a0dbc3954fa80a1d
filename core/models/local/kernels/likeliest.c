/* The likeliest tokens of some rows of logits, and their probabilities under the whole softmax.
 * logits: [any, SIZE]. rows: [count]. probabilities, tokens: [count, width], likeliest first. */
#include "vectors.h"

#define RUN 8 /* vectors that are passed over together, unless one of their logits is among the best so far */

void likeliest(float *probabilities, long *tokens, const stored *logits, const long *rows, long count, long width,
               double temperature, long threads) {
#pragma omp parallel for num_threads(threads)
    for (long at = 0; at < count; at++) {
        const stored *row = logits + rows[at] * SIZE;
        float *best = probabilities + at * width; /* holds logits until the end */
        long *token = tokens + at * width;
        EACH(place, width) best[place] = -__builtin_inff(), token[place] = 0;
        for (int start = 0; start < PARTS; start += RUN) {
            int parts = least(RUN, PARTS - start);
            floats run[RUN], top = all(-__builtin_inff());
            EACH(p, parts) top = larger(top, run[p] = load(row + (start + p) * LANES));
            if (largest(top)[0] <= best[width - 1]) continue;
            EACH(i, parts * LANES) {
                float logit = ((float *)run)[i];
                long place = width - 1;
                if (!(logit > best[place])) continue;
                for (; place && logit > best[place - 1]; place--)
                    best[place] = best[place - 1], token[place] = token[place - 1];
                best[place] = logit, token[place] = start * LANES + i;
            }
        }
        /* A NaN or an infinite logit makes the mass NaN, which the caller reports. */
        float top = best[0], cold = 1 / temperature;
        double mass = 0;
        for (int start = 0; start < PARTS; start += 64) {
            floats sum = {0};
            EACH(p, least(64, PARTS - start)) sum += exponential((load(row + (start + p) * LANES) - top) * cold);
            mass += total(sum)[0];
        }
        EACH(place, width) best[place] = exponential(all((best[place] - top) * cold))[0] / mass;
    }
}
