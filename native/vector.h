// Floats side by side, as many as this instruction set holds. Arithmetic, comparison and `?:` work lane by lane.
#pragma once

#include <cstdint>
#include <cstring>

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

// The part of a row that one vector covers: `count` elements from `at`. Lanes past the end load as zero.
struct Span {
    Index at, count;

    INLINE Floats load(const float* row) const { return read<Floats>(row); }
    INLINE Ints load(const std::int32_t* row) const { return read<Ints>(row); }
    INLINE void store(float* row, Floats value) const { write(row, value); }
    INLINE void store(std::int32_t* row, Ints value) const { write(row, value); }
    INLINE void add(float* row, Floats value) const { store(row, load(row) + value); }

private:
    template <class Vector, class T>
    INLINE Vector read(const T* row) const {
        Vector value{};
        std::memcpy(&value, row + at, count * sizeof(T));
        return value;
    }

    template <class Vector, class T>
    INLINE void write(T* row, Vector value) const {
        std::memcpy(row + at, &value, count * sizeof(T));
    }
};

// Covers a row of any width. Mark the body INLINED, so that a whole vector's copy becomes one instruction.
template <class Body>
INLINE void each_span(Index width, Body body) {
    Index at = 0;
    for (; at + LANES <= width; at += LANES) body(Span{at, LANES});
    if (at < width) body(Span{at, width - at});
}

// NaN stays NaN.
INLINE Floats clamp(Floats x, float low, float high) {
    x = splat(low) > x ? splat(low) : x;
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
