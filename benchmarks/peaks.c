// Loops of bare instructions, whose speed is the most that one core can do. peaks.py runs them on all cores at once.
//
// Each loop returns the flops or bytes that it did, so that the vector width is known only to this file.

#include <stddef.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// Independent chains hide the latency of an FMA. They must all stay in registers, beside two constants.
#if defined(__AVX512F__) || defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 12
#endif

// Without this attribute, Clang splits 512-bit vectors on CPUs for which it prefers narrower ones.
#if defined(__clang__)
#define WIDEST __attribute__((min_vector_width(8 * VECTOR_BYTES)))
#else
#define WIDEST
#endif

#define UNROLL _Pragma("GCC unroll 32")

// The compiler must assume that this reads and changes all memory, so it cannot merge or drop passes.
#define CLOBBER_MEMORY() __asm__ volatile("" ::: "memory")

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef long long Bits __attribute__((vector_size(VECTOR_BYTES)));

int vector_bits(void) { return 8 * VECTOR_BYTES; }

// Volatile loads and stores keep the compiler from folding, merging or dropping the chains. Each chain tends to 1, so
// it meets no subnormal or infinite value.
#define DEFINE_MULTIPLY_ADD(name, Vector, Element)                          \
  WIDEST double name(void* unused, size_t unused_bytes, size_t passes) {    \
    volatile Vector opaque = (Vector){0} + (Element)0.5;                    \
    const Vector factor = opaque, addend = opaque;                          \
    Vector chains[CHAINS];                                                  \
    UNROLL for (int i = 0; i < CHAINS; ++i) chains[i] = opaque;             \
    for (size_t pass = 0; pass < passes; ++pass) {                          \
      UNROLL for (int i = 0; i < CHAINS; ++i) {                             \
        chains[i] = chains[i] * factor + addend;                            \
      }                                                                     \
    }                                                                       \
    UNROLL for (int i = 0; i < CHAINS; ++i) opaque = chains[i];             \
    return 2.0 * passes * CHAINS * (VECTOR_BYTES / sizeof(Element));        \
  }

DEFINE_MULTIPLY_ADD(multiply_add_float32, Floats, float)
DEFINE_MULTIPLY_ADD(multiply_add_float64, Doubles, double)

// The streaming loops take memory that is aligned to a vector. They go through its two halves in whole groups.
#define GROUP 4

static size_t vectors_in_half(size_t bytes) { return bytes / (2 * GROUP * VECTOR_BYTES) * GROUP; }

// Reads both halves.
WIDEST double stream_read(const Bits* data, size_t bytes, size_t passes) {
  const size_t half = vectors_in_half(bytes);
  Bits sums[GROUP] = {{0}};
  for (size_t pass = 0; pass < passes; ++pass) {
    for (size_t at = 0; at < half; at += GROUP) {
      UNROLL for (int i = 0; i < GROUP; ++i) sums[i] ^= data[at + i] ^ data[half + at + i];
    }
    CLOBBER_MEMORY();
  }
  volatile Bits opaque;
  UNROLL for (int i = 0; i < GROUP; ++i) opaque = sums[i];
  return 2.0 * passes * half * VECTOR_BYTES;
}

// Reads one half and writes the other. It inverts the bits, or else the compiler could call memcpy.
WIDEST double stream_copy(Bits* data, size_t bytes, size_t passes) {
  const size_t half = vectors_in_half(bytes);
  for (size_t pass = 0; pass < passes; ++pass) {
    for (size_t at = 0; at < half; at += GROUP) {
      UNROLL for (int i = 0; i < GROUP; ++i) data[half + at + i] = ~data[at + i];
    }
    CLOBBER_MEMORY();
  }
  return 2.0 * passes * half * VECTOR_BYTES;
}
