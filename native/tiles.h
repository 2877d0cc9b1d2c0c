// The product under layers and convolutions. Its rows may start anywhere, so windows need no copying out of an image.
#pragma once

#include "scratch.h"
#include "threads.h"

namespace oarlock {

constexpr int TALLEST = 6, WIDEST = LANES == 16 ? 4 : 2;  // a tile's rows and vectors, which fill the registers
constexpr Index STRIP = WIDEST * LANES;

// The way along a row of the left matrix: `runs` stretches that are `jump` apart, of `length` numbers each.
struct Walk {
    Index length, step = 1, runs = 1, jump = 0;
};

// The right matrix, in strips of STRIP columns. Its rows can be read to the end of their last vector.
struct Strips {
    const float* data;
    Index width, row_stride, strip_stride;
};

// A sum starts from the bias or from zero, is added to the output or replaces it, and is raised to the floor.
struct Finish {
    bool adds = false;
    const float* bias = nullptr;
    float floor = NO_FLOOR;
};

struct RowPair {
    const float* left;
    float* out;
};

// `count` is the number of columns in the last vector.
template <int ROWS, int VECTORS>
__attribute__((noinline)) void run_tile(const RowPair* rows, const Walk& walk, const float* right, Index right_stride,
                                        Index column, Index count, const Finish& finish) {
    auto span = [=](int vector) INLINED { return Span{column + vector * LANES, vector + 1 < VECTORS ? LANES : count}; };
    Floats sums[ROWS][VECTORS];
    const float* left[ROWS];
    unrolled<ROWS, 1>([&](int row, int) INLINED { left[row] = rows[row].left; });
    unrolled<VECTORS, 1>([&](int vector, int) INLINED {
        Floats start = finish.bias ? span(vector).load(finish.bias) : Floats{};
        unrolled<ROWS, 1>([&](int row, int) INLINED { sums[row][vector] = start; });
    });
    Index step = walk.step, reach = walk.length * step, runs = walk.runs, at = 0;
    do {
        Index end = at + reach;
        do {
            unrolled<ROWS, VECTORS>([&](int row, int vector) INLINED {
                sums[row][vector] += left[row][at] * Span{vector * LANES, LANES}.load(right);
            });
            right += right_stride;
        } while ((at += step) != end);
        at += walk.jump - reach;
    } while (--runs);

    auto put = [floor = finish.floor](Span place, float* out, Floats sum, bool adds)
                   INLINED { place.store(out, at_least(adds ? sum + place.load(out) : sum, floor)); };
    auto put_whole = [&](bool adds) INLINED {
        unrolled<ROWS, 1>([&](int row, int) INLINED {
            float* out = rows[row].out + column;
            unrolled<VECTORS, 1>([&](int vector, int) INLINED {
                if (vector + 1 < VECTORS || count == LANES) put({vector * LANES, LANES}, out, sums[row][vector], adds);
            });
        });
    };
    finish.adds ? put_whole(true) : put_whole(false);
    if (count == LANES) return;
    Floats last[ROWS];
    unrolled<ROWS, 1>([&](int row, int) INLINED { last[row] = sums[row][VECTORS - 1]; });
    for (int row = 0; row < ROWS; ++row) put(span(VECTORS - 1), rows[row].out, last[row], finish.adds);
}

template <int ROWS, int VECTORS = WIDEST>
INLINE void run_strips(const RowPair* rows, const Walk& walk, const Strips& right, const Finish& finish,
                       Index column = 0) {
    for (; right.width - column > (VECTORS - 1) * LANES; column += VECTORS * LANES) {
        Index count = std::min(LANES, right.width - column - (VECTORS - 1) * LANES);
        run_tile<ROWS, VECTORS>(rows, walk, right.data + column / STRIP * right.strip_stride, right.row_stride, column,
                                count, finish);
    }
    if constexpr (VECTORS > 1) run_strips<ROWS, VECTORS - 1>(rows, walk, right, finish, column);
}

// Multiplies `count` rows, which next_row() gives in order. The walk must have a length and a step.
template <class NextRow>
INLINE void multiply(Index count, NextRow next_row, const Walk& walk, const Strips& right, const Finish& finish) {
    for (Index height; count > 0; count -= height) {
        height = count <= TALLEST ? count : count < TALLEST + 4 ? divide_up(count, 2) : TALLEST;  // low tiles are slow
        RowPair rows[TALLEST];
        for (Index row = 0; row < height; ++row) rows[row] = next_row();
        switch (height) {
            case 1: run_strips<1>(rows, walk, right, finish); break;
            case 2: run_strips<2>(rows, walk, right, finish); break;
            case 3: run_strips<3>(rows, walk, right, finish); break;
            case 4: run_strips<4>(rows, walk, right, finish); break;
            case 5: run_strips<5>(rows, walk, right, finish); break;
            default: run_strips<TALLEST>(rows, walk, right, finish);
        }
    }
}

// For `multiply`: rows that are evenly spaced.
inline auto spaced_rows(const float* left, Index left_stride, float* out, Index out_stride) {
    return [=, row = Index(-1)]() mutable { return ++row, RowPair{left + row * left_stride, out + row * out_stride}; };
}

// to[column][row] = from[row][column]
inline void transpose(const float* from, Index from_stride, Index rows, Index columns, float* to, Index to_stride) {
    using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
    auto low = [](Four a, Four b) INLINED { return Four{a[0], b[0], a[1], b[1]}; };
    auto high = [](Four a, Four b) INLINED { return Four{a[2], b[2], a[3], b[3]}; };
    for (Index row = 0; row < rows; row += 4) {
        Index column = 0;
        for (; row + 4 <= rows && column + 4 <= columns; column += 4) {
            auto in = [&](Index at) INLINED { return *(const Four*)(from + (row + at) * from_stride + column); };
            auto put = [&](Index at, Four value) INLINED { *(Four*)(to + (column + at) * to_stride + row) = value; };
            Four a = low(in(0), in(2)), b = low(in(1), in(3)), c = high(in(0), in(2)), d = high(in(1), in(3));
            put(0, low(a, b)), put(1, high(a, b)), put(2, low(c, d)), put(3, high(c, d));
        }
        for (; column < columns; ++column)
            for (Index at = row; at < std::min(row + 4, rows); ++at)
                to[column * to_stride + at] = from[at * from_stride + column];
    }
}

constexpr Index packed_size(Index depth, Index width) { return depth * round_up(width, STRIP); }

// Copies a matrix into strips, at `to`, which has room for its `packed_size`.
inline Strips pack(const float* from, Index depth, Index width, Index row_stride, Index column_stride, float* to) {
    if (column_stride == 1) {
        for (Index row = 0; row < depth; ++row)
            each_span(width, [=](Span span) INLINED {
                Span{span.at % STRIP, LANES}.store(to + (span.at / STRIP * depth + row) * STRIP,
                                                   span.load(from + row * row_stride));
            });
        return {to, width, STRIP, depth * STRIP};
    }
    for (Index first = 0; first < width; first += STRIP) {
        Index count = std::min(STRIP, width - first);
        float* strip = to + first * depth;
        if (count % LANES) std::fill_n(strip, depth * STRIP, 0.f);
        if (row_stride == 1) transpose(from + first * column_stride, column_stride, count, depth, strip, STRIP);
        else
            for (Index row = 0; row < depth; ++row)
                for (Index at = 0; at < count; ++at)
                    strip[row * STRIP + at] = from[row * row_stride + (first + at) * column_stride];
    }
    return {to, width, STRIP, depth * STRIP};
}

}  // namespace oarlock
