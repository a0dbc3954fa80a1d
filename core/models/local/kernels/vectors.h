/* What the kernels share: vectors as wide as the processor has them. BFLOAT16 says how tensors are stored;
 * all arithmetic is float32. SIZE is the length of the rows that a kernel works on. */
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__) && SIZE % 16 == 0
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define PARTS (SIZE / LANES)
#define LOWEST -1e30f /* finite, so that differences give no NaN */
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define UNROLLED(i, n) _Pragma("GCC unroll 16") EACH(i, n)
#define INLINE static inline __attribute__((always_inline))
_Static_assert(SIZE % 8 == 0, "this shape is left to PyTorch");

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

#if BFLOAT16
typedef uint16_t stored;
typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2)));
#if LANES == 16 /* GCC would widen each half on its own, and then join them */
typedef short shorts __attribute__((vector_size(32)));
#define WIDENED(x) ((words)__builtin_ia32_pmovzxwd512_mask((shorts)(x), (ints){0}, -1))
#else
#define WIDENED(x) __builtin_convertvector(x, words)
#endif
INLINE floats load(const stored *from) { return (floats)(WIDENED(*(halves *)from) << 16); }
INLINE void store(stored *to, floats x) {
    words rounded = ((words)x + 0x7fff + ((words)x >> 16 & 1)) >> 16; /* to nearest, ties to even */
    *(halves *)to = __builtin_convertvector(rounded, halves);
}
#else
typedef float stored;
typedef floats unaligned __attribute__((aligned(4)));
INLINE floats load(const stored *from) { return *(unaligned *)from; }
INLINE void store(stored *to, floats x) { *(unaligned *)to = x; }
#endif

/* Where the processor multiplies pairs of bfloat16 itself. The products are exact, and are summed in float32. */
#if BFLOAT16 && defined(__AVX512BF16__) && SIZE % 32 == 0
#define PAIRED 1
typedef uint32_t pairs __attribute__((vector_size(64), aligned(2)));
INLINE floats add_products(floats sum, pairs a, pairs b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); /* the builtin's types differ between releases */
    return sum;
}
#endif

INLINE floats all(float x) { return x - (floats){0}; }
INLINE floats where(ints test, floats yes, floats no) { return (floats)(((ints)yes & test) | ((ints)no & ~test)); }
INLINE floats larger(floats a, floats b) { return where(a > b, a, b); }
INLINE long least(long a, long b) { return a < b ? a : b; }
INLINE long most(long a, long b) { return a > b ? a : b; }

INLINE ints lane_numbers(void) {
    ints numbers;
    UNROLLED(lane, LANES) numbers[lane] = lane;
    return numbers;
}

/* Each gives its result in every lane. */
INLINE floats total(floats x) {
    UNROLLED(level, __builtin_ctz(LANES)) x += __builtin_shuffle(x, lane_numbers() ^ 1 << level);
    return x;
}
INLINE floats largest(floats x) {
    UNROLLED(level, __builtin_ctz(LANES)) x = larger(x, __builtin_shuffle(x, lane_numbers() ^ 1 << level));
    return x;
}

/* e^x for x <= 0, as 2^n e^r with |r| <= ln(2) / 2. Relative error under 3e-7. */
INLINE floats exponential(floats x) {
    floats shifted = x * 1.44269504f + 12582912.f; /* adding 1.5 * 2^23 leaves n in the lowest bits */
    floats n = shifted - 12582912.f, r = x - n * 0.693359375f + n * 2.12194440e-4f;
    floats series = 1 + r * (1 + r * (.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
    return where(x < -80, all(0), series * (floats)(((words)shifted + 127) << 23));
}
