/* RMSNorm in one pass over memory. output, input: [rows, SIZE]. weight: [SIZE]. */
#include "vectors.h"

void normalize(stored *output, const stored *input, const stored *weight, long rows, double epsilon, long threads) {
#pragma omp parallel for num_threads(threads) if (rows > 16)
    for (long row = 0; row < rows; row++) {
        const stored *from = input + row * SIZE;
        floats squares = {0};
        EACH(p, PARTS) squares += load(from + p * LANES) * load(from + p * LANES);
        float scale = 1 / __builtin_sqrt(total(squares)[0] / SIZE + epsilon);
        EACH(p, PARTS) store(output + row * SIZE + p * LANES, load(from + p * LANES) * scale * load(weight + p * LANES));
    }
}
