/* A linear layer in bfloat16. Unlike oneDNN it costs next to nothing to call, and it fetches the next weights
 * while it multiplies, which both count with the few rows of a decoding step. */
#include "vectors.h"

#if !PAIRED
#error this shape is left to PyTorch
#endif
#define COLUMNS SIZE /* of a block of weights */
#define ROWS (20 / PARTS) /* so that the sums stay in registers */
#define CHUNK 96          /* rows that stay in the cache while the weights pass */

enum { NOTHING, SWISH, ADD, MULTIPLY };

/* Meanwhile it fetches `stride` values from `next` on for each pair of inputs. */
INLINE void tile(int rows, floats out[][PARTS], const stored *input, const stored *weights, const stored *next,
                 long stride, long inputs) {
    floats sum[ROWS][PARTS];
    UNROLLED(r, rows) UNROLLED(p, PARTS) sum[r][p] = all(0);
    for (long i = 0; i < inputs; i += 2, weights += 2 * COLUMNS, next += stride) {
        UNROLLED(half, 2) __builtin_prefetch(next + half * stride / 2, 0, 2);
        UNROLLED(r, rows) {
            pairs x = (pairs)((words){0} + *(const uint32_t *)(input + r * inputs + i));
            UNROLLED(p, PARTS) sum[r][p] = add_products(sum[r][p], ((const pairs *)weights)[p], x);
        }
    }
    UNROLLED(r, rows) UNROLLED(p, PARTS) out[r][p] = sum[r][p];
}

/* output, other: [rows, outputs]. input: [rows, inputs]. bias: [outputs], or null.
 * packed: [outputs / COLUMNS, inputs / 2, COLUMNS, 2]. */
void project(stored *output, const stored *input, const stored *packed, const stored *bias, const stored *other,
             long then, long rows, long inputs, long outputs, long threads) {
    long chunks = (rows + CHUNK - 1) / CHUNK, block = COLUMNS * inputs;
#pragma omp parallel for collapse(2) num_threads(threads)
    for (long chunk = 0; chunk < chunks; chunk++) for (long column = 0; column < outputs; column += COLUMNS) {
        long start = rows * chunk / chunks, count = rows * (chunk + 1) / chunks - start;
        long tiles = (count + ROWS - 1) / ROWS;
        const stored *weights = packed + column * inputs;
        EACH(t, tiles) {
            long first = start + count * t / tiles, own = start + count * (t + 1) / tiles - first;
            floats sums[ROWS][PARTS];
            /* Each size has its own code, and each tile fetches its share of the next block. */
            UNROLLED(size, ROWS) if (own == size + 1)
                tile(size + 1, sums, input + first * inputs, weights, weights + block + block * t / tiles,
                     (2 * COLUMNS + tiles - 1) / tiles, inputs);
            EACH(r, own) EACH(p, PARTS) {
                long at = (first + r) * outputs + column + p * LANES;
                floats x = bias ? sums[r][p] + load(bias + column + p * LANES) : sums[r][p];
                if (then == SWISH) {
                    floats small = exponential(where(x < 0, x, -x));
                    x *= where(x < 0, small, all(1)) / (1 + small);
                }
                store(output + at, then == ADD ? x + load(other + at) : then == MULTIPLY ? x * load(other + at) : x);
            }
        }
    }
}
