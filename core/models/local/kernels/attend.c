/* One layer's attention for one decoding step: each row sees its own length of a trunk, then its own tail.
 * SIZE is that of a head, and GROUP query heads share each key head. */
#include "vectors.h"

#define WIDE 3                      /* vectors of queries in a tile */
#define DEEP (LANES == 16 ? 8 : 4)  /* WIDE * DEEP sums stay in registers */
#define TILE (WIDE * LANES / GROUP) /* rows in a tile */
#define BLOCK 32                    /* trunk keys at a time, so that the buffers stay in the nearest cache */
#define PAGE 32                     /* tokens, as in tails.py */
_Static_assert(TILE > 0, "this shape is left to PyTorch");

/* A query, and its softmax so far: the weights are e^(score - top), and the lanes of mass sum to theirs. */
typedef struct {
    floats output[PARTS], mass;
    const stored *query;
    float top, scale;
} Head;

#define SPAN (PARTS % 4 == 0 && GROUP <= 6 ? 4 : PARTS % 2 == 0 && GROUP <= 12 ? 2 : 1) /* parts in registers */

/* Adds keys first to end of one row. With so few queries, each lane takes a key. The keys and values that come
 * next lie `ahead` of these. */
static void attend_row(Head *heads, const stored *key, const stored *value, long first, long end, long ahead) {
    for (long start = first; start < end; start += LANES) {
        int count = least(LANES, end - start);
        floats weights[GROUP], sums[GROUP][LANES];
        EACH(k, LANES) {
            const stored *row = key + (start + least(k, count - 1)) * SIZE;
            floats sum[GROUP] = {0};
            /* Tails outgrow every cache, and pages are too short for the hardware to see the pattern. */
            UNROLLED(line, (sizeof(stored[SIZE]) + 63) / 64) __builtin_prefetch((char *)(row + ahead) + 64 * line, 0, 2);
#if PAIRED
            UNROLLED(p, SIZE / 32) UNROLLED(g, GROUP)
                sum[g] = add_products(sum[g], ((const pairs *)row)[p], ((const pairs *)heads[g].query)[p]);
#else
            UNROLLED(p, PARTS) UNROLLED(g, GROUP) sum[g] += load(row + p * LANES) * load(heads[g].query + p * LANES);
#endif
            UNROLLED(g, GROUP) sums[g][k] = sum[g];
        }
        UNROLLED(g, GROUP) {
            Head *head = heads + g;
            floats *sum = sums[g];
            ints lane = lane_numbers();
            /* Adding neighbouring lanes, level by level, leaves the total of sum[k] in lane k. */
            UNROLLED(level, __builtin_ctz(LANES)) UNROLLED(k, LANES / 2 >> level)
                sum[k] = __builtin_shuffle(sum[2 * k], sum[2 * k + 1], 2 * lane)
                       + __builtin_shuffle(sum[2 * k], sum[2 * k + 1], 2 * lane + 1);
            floats scores = sum[0] * head->scale, top = largest(scores);
            if (top[0] > head->top) {
                floats decay = exponential(head->top - top);
                head->top = top[0];
                head->mass *= decay;
                UNROLLED(p, PARTS) head->output[p] *= decay;
            }
            head->mass += weights[g] = where(lane < count, exponential(scores - head->top), all(0));
        }
        for (int from = 0; from < PARTS; from += SPAN) {
            floats sum[GROUP][SPAN];
            UNROLLED(g, GROUP) UNROLLED(p, SPAN) sum[g][p] = heads[g].output[from + p];
            EACH(k, count) UNROLLED(p, SPAN) {
                const stored *part = value + (start + k) * SIZE + (from + p) * LANES;
                if (p % (64 / sizeof(stored[LANES])) == 0) __builtin_prefetch(part + ahead, 0, 2);
                UNROLLED(g, GROUP) sum[g][p] += load(part) * ((float *)weights)[g * LANES + k];
            }
            UNROLLED(g, GROUP) UNROLLED(p, SPAN) heads[g].output[from + p] = sum[g][p];
        }
    }
}

/* out[d] = out[d] * keep + the sum over i of left[d * across + i * along] * right[i], for DEEP values of d. */
INLINE void multiply(floats out[][WIDE], const floats *keep, const float *left, int across, int along,
                     floats right[][WIDE], int count) {
    floats sum[DEEP][WIDE];
    UNROLLED(d, DEEP) UNROLLED(w, WIDE) sum[d][w] = keep ? out[d][w] * keep[w] : all(0);
    EACH(i, count) UNROLLED(d, DEEP) UNROLLED(w, WIDE) sum[d][w] += left[d * across + i * along] * right[i][w];
    UNROLLED(d, DEEP) UNROLLED(w, WIDE) out[d][w] = sum[d][w];
}

/* Starts a tile of rows on the trunk, row r with keys first[r] to end[r]. Each lane takes a query. */
static void attend_tile(Head *heads, int rows, const stored *key, const stored *value, long *first, long *end) {
    floats query[SIZE][WIDE] = {0}, output[SIZE][WIDE] = {0}, scores[BLOCK][WIDE], block[BLOCK * PARTS] = {0};
    floats top[WIDE], mass[WIDE] = {0}, decay[WIDE];
    ints firsts[WIDE] = {0}, ends[WIDE] = {0};
    long from = first[0], to = 0;
    EACH(w, WIDE) top[w] = all(LOWEST);
    EACH(q, rows * GROUP) {
        EACH(p, PARTS) block[p] = load(heads[q].query + p * LANES) * heads[q].scale;
        EACH(d, SIZE) ((float *)query[d])[q] = ((float *)block)[d];
        from = least(from, ((int32_t *)firsts)[q] = first[q / GROUP]);
        to = most(to, ((int32_t *)ends)[q] = end[q / GROUP]);
    }
    for (int start = from; start < to; start += BLOCK) {
        int count = least(BLOCK, to - start);
        EACH(i, count * PARTS) block[i] = load(key + (long)start * SIZE + i * LANES);
        for (int k = 0; k < count; k += DEEP) multiply(scores + k, 0, (float *)block + k * SIZE, SIZE, 1, query, SIZE);
        EACH(w, WIDE) {
            floats new_top = top[w];
            EACH(k, count) {
                ints visible = (firsts[w] <= start + k) & (ends[w] > start + k);
                new_top = larger(new_top, scores[k][w] = where(visible, scores[k][w], all(2 * LOWEST)));
            }
            mass[w] *= decay[w] = exponential(top[w] - new_top);
            EACH(k, count) mass[w] += scores[k][w] = exponential(scores[k][w] - new_top);
            top[w] = new_top;
        }
        EACH(i, count * PARTS) block[i] = load(value + (long)start * SIZE + i * LANES);
        for (int d = 0; d < SIZE; d += DEEP) multiply(output + d, decay, (float *)block + d, 1, SIZE, scores, count);
    }
    EACH(q, rows * GROUP) {
        EACH(d, SIZE) ((float *)heads[q].output)[d] = ((float *)output[d])[q];
        heads[q].top = ((float *)top)[q];
        heads[q].mass[0] = ((float *)mass)[q];
    }
}

/* query, output: [rows, key heads, GROUP, SIZE]. key, value: [rows, key heads, SIZE], which join the tails.
 * sinks: [key heads, GROUP], or null. Each is the score of one more key, whose value is zero.
 * trunks: [trunks, 2], the address of each [2, key heads, tokens, SIZE], and its tokens.
 * tails: [2, num_pages, key heads, PAGE, SIZE]. pages: those of each tail, end to end.
 * by_row: [4, rows], the trunk, its length, the place in the tail, and where in `pages` the tail begins.
 * order: the rows by trunk and falling length, so that a tile skips what none of its rows sees.
 */
void attend(stored *output, const stored *query, const stored *key, const stored *value, const float *sinks,
            const long *trunks, stored *tails, const long *pages, const long *by_row, const long *order, long rows,
            long key_heads, long num_pages, long window, double scale, long threads) {
    const long *numbers = by_row, *lengths = by_row + rows, *fed = by_row + 2 * rows, *begins = by_row + 3 * rows;
    long values = num_pages * key_heads * PAGE * SIZE, tiles = 0, starts[rows + 1];
    EACH(i, rows) {
        if (!i || i - starts[tiles - 1] == TILE || numbers[order[i]] != numbers[order[i - 1]]) starts[tiles++] = i;
        /* First, as a row may be followed by others of its tail. */
        EACH(head, key_heads) {
            stored *to = tails + ((pages[begins[i] + fed[i] / PAGE] * key_heads + head) * PAGE + fed[i] % PAGE) * SIZE;
            memcpy(to, key + (i * key_heads + head) * SIZE, sizeof(stored[SIZE]));
            memcpy(to + values, value + (i * key_heads + head) * SIZE, sizeof(stored[SIZE]));
        }
    }
    starts[tiles] = rows;
#pragma omp parallel for collapse(2) schedule(dynamic) num_threads(threads)
    for (long tile = 0; tile < tiles; tile++) EACH(head, key_heads) {
        const long *members = order + starts[tile], *trunk = trunks + 2 * numbers[*members];
        const stored *trunk_key = (const stored *)trunk[0] + head * trunk[1] * SIZE;
        const stored *trunk_value = trunk_key + key_heads * trunk[1] * SIZE;
        int count = starts[tile + 1] - starts[tile];
        Head heads[TILE * GROUP];
        long first[TILE], end[TILE];
        EACH(r, count) {
            long row = members[r];
            end[r] = lengths[row];
            first[r] = window ? most(0, lengths[row] + fed[row] + 1 - window) : 0;
            EACH(g, GROUP) heads[r * GROUP + g] =
                (Head){.query = query + ((row * key_heads + head) * GROUP + g) * SIZE, .top = LOWEST, .scale = scale};
        }
        /* A mostly empty tile costs as much as a full one. */
        if (3 * count > TILE) attend_tile(heads, count, trunk_key, trunk_value, first, end);
        else EACH(r, count) attend_row(heads + r * GROUP, trunk_key, trunk_value, first[r], end[r], PAGE * SIZE);

        EACH(r, count) {
            long row = members[r], at = row * key_heads + head, from = most(0, first[r] - end[r]);
            Head *group = heads + r * GROUP;
            for (long start = from / PAGE * PAGE; start <= fed[row]; start += PAGE) {
                const long *own = pages + begins[row] + start / PAGE;
                long next = start + PAGE <= fed[row] ? own[1] : pages[begins[members[least(r + 1, count - 1)]]];
                const stored *page = tails + (*own * key_heads + head) * PAGE * SIZE;
                attend_row(group, page, page + values, most(0, from - start), least(PAGE, fed[row] + 1 - start),
                           (next - *own) * key_heads * PAGE * SIZE);
            }
            EACH(g, GROUP) {
                floats mass = total(group[g].mass);
                if (sinks) mass += __builtin_expf(sinks[head * GROUP + g] - group[g].top);
                EACH(p, PARTS) store(output + (at * GROUP + g) * SIZE + p * LANES, group[g].output[p] / mass);
            }
        }
    }
}
