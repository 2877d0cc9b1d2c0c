// Floats side by side, as many as this instruction set holds. Arithmetic, comparison and `?:` work lane by lane.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define INLINE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))  // for a lambda

namespace oarlock {

using Index = std::int64_t;
using Floats = float __attribute__((vector_size(VECTOR_BYTES)));
using Ints = std::int32_t __attribute__((vector_size(VECTOR_BYTES)));
constexpr Index LANES = VECTOR_BYTES / 4;

INLINE Floats splat(float value) { return value - Floats{}; }
INLINE Ints splat(std::int32_t value) { return value - Ints{}; }

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

// The part of a row that one vector covers: `count` elements from `at`. Lanes past the end load as zero.
struct Span {
    Index at, count;

    INLINE Floats load(const float* row) const { return read<Floats>(row); }
    INLINE Ints load(const std::int32_t* row) const { return read<Ints>(row); }
    INLINE void store(float* row, Floats value) const { write(row, value); }
    INLINE void store(std::int32_t* row, Ints value) const { write(row, value); }
    INLINE Floats padded(Floats value, float filler) const {
        return count == LANES ? value : inside() ? value : splat(filler);
    }
    INLINE void add(float* row, Floats value) const { store(row, load(row) + value); }

private:
    INLINE Ints inside() const {
        static constexpr std::int32_t POSITIONS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        Ints positions;
        std::memcpy(&positions, POSITIONS, sizeof positions);
        return positions < std::int32_t(count);
    }

    template <class Vector, class T>
    INLINE Vector read(const T* row) const {
        Vector value{};
        if (count == LANES) {
            std::memcpy(&value, row + at, sizeof value);
            return value;
        }
#if defined(__AVX512F__)
        return (Vector)_mm512_maskz_loadu_epi32(__mmask16((1 << count) - 1), row + at);
#elif defined(__AVX2__) && VECTOR_BYTES == 32
        return (Vector)_mm256_maskload_ps(reinterpret_cast<const float*>(row + at), (__m256i)inside());
#else
        copy_part(&value, row + at);
        return value;
#endif
    }

    template <class Vector, class T>
    INLINE void write(T* row, Vector value) const {
        if (count == LANES) return void(std::memcpy(row + at, &value, sizeof value));
#ifdef __AVX512F__
        _mm512_mask_storeu_epi32(row + at, __mmask16((1 << count) - 1), (__m512i)value);
#else
        Vector spilled = value;
        copy_part(row + at, &spilled);  // AVX2's masked store is slow on AMD processors
#endif
    }

    // Pieces of fixed sizes, which need no call.
    INLINE void copy_part(void* to, const void* from) const {
#pragma GCC unroll 4
        for (Index piece = LANES / 2; piece > 0; piece /= 2) {
            Index done = 4 * (count & -2 * piece & (LANES - 1));
            if (count & piece) std::memcpy((char*)to + done, (const char*)from + done, 4 * piece);
        }
    }
};

// Covers a row of any width. Mark the body INLINED, so that a whole vector's copy becomes one instruction.
template <class Body>
INLINE void each_span(Index width, Body body) {
    Index at = 0;
    for (; at + LANES <= width; at += LANES) body(Span{at, LANES});
    if (at < width) body(Span{at, width - at});
}

// The same for a body that may visit an element twice: the last vector steps back, and so is a whole one too.
template <class Body>
INLINE void each_whole_span(Index width, Body body) {
    if (width < LANES) return body(Span{0, width});
    for (Index at = 0; at < width; at += LANES) body(Span{at + LANES < width ? at : width - LANES, LANES});
}

// Calls body(outer, inner) with constants, so that arrays indexed by them live in registers.
template <int OUTER, int INNER, class Body>
INLINE void unrolled(Body body) {
#pragma GCC unroll 8
    for (int outer = 0; outer < OUTER; ++outer)
#pragma GCC unroll 8
        for (int inner = 0; inner < INNER; ++inner) body(outer, inner);
}

// Combines the lanes pairwise. `combine` must take vectors of any width, and floats.
template <int BYTES = VECTOR_BYTES, class Vector, class Combine>
INLINE float fold(Vector x, Combine combine) {
    if constexpr (BYTES == 8) {
        return combine(float(x[0]), float(x[1]));
    } else {
        typedef float Half __attribute__((vector_size(BYTES / 2)));
        Half halves[2];
        std::memcpy(halves, &x, BYTES);
        return fold<BYTES / 2>(combine(halves[0], halves[1]), combine);
    }
}

INLINE Floats square_root(Floats x) {
#if defined(__AVX512F__)
    return _mm512_maskz_sqrt_ps(__mmask16(-1), x);
#elif defined(__AVX2__) && VECTOR_BYTES == 32
    return _mm256_sqrt_ps(x);
#elif defined(__SSE2__) && VECTOR_BYTES == 16
    return _mm_sqrt_ps(x);
#else
    for (int lane = 0; lane < LANES; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
#endif
}

constexpr float NO_FLOOR = -std::numeric_limits<float>::infinity();
constexpr float floor_for(bool relu) { return relu ? 0.f : NO_FLOOR; }

// NaN stays NaN.
INLINE Floats at_least(Floats x, float low) { return splat(low) > x ? splat(low) : x; }

INLINE Floats clamp(Floats x, float low, float high) {
    x = at_least(x, low);
    return splat(high) < x ? splat(high) : x;
}

// e^x for x in [-87, 88], as 2^n e^r with |r| <= ln(2) / 2.
INLINE Floats exp_in_range(Floats x) {
    constexpr float ROUNDER = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
    constexpr float LN2_HIGH = 0x1.62e4p-1f, LN2_LOW = 0x1.7f7d1cp-20f;
    Floats rounded = x * 1.44269504f + ROUNDER, n = rounded - ROUNDER;
    Floats r = x - n * LN2_HIGH - n * LN2_LOW;
    Floats series = (((r * (1.f / 720) + 1.f / 120) * r + 1.f / 24) * r + 1.f / 6) * r + 0.5f;
    using Bits = std::uint32_t __attribute__((vector_size(VECTOR_BYTES)));
    return ((series * r + 1.f) * r + 1.f) * (Floats)(((Bits)rounded + 127) << 23);
}

}  // namespace oarlock
