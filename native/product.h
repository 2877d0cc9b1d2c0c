// A few rows times one matrix, again and again: the product at each step of a recurrence.
// Every element is summed in the same order whatever the tile, so a row's result does not depend on its neighbours.
#pragma once

#include "binding.h"
#include "scratch.h"
#include "threads.h"

namespace oarlock {

// out[ROWS][PANELS * PANEL] = a[ROWS][depth] b, added to `out` unless `first`.
struct Tile {
    const float* a;
    Index a_stride;
    const float* b;
    Index b_stride, panel_stride;
    float* out;
    Index out_stride, depth;
    bool first;

    template <int ROWS, int PANELS>
    __attribute__((noinline)) void run() const {
        constexpr int VECTORS = 2 * PANELS;
        auto column = [](int vector) INLINED { return Span{vector * LANES, LANES}; };
        Floats sums[ROWS][VECTORS];
        unrolled<ROWS, VECTORS>([&](int row, int vector) INLINED {
            sums[row][vector] = first ? Floats{} : column(vector).load(out + row * out_stride);
        });
#pragma GCC unroll 2
        for (Index k = 0; k < depth; ++k) {
            auto accumulate = [&](int row, int vector) INLINED {
                Floats weights = column(vector % 2).load(b + k * b_stride + vector / 2 * panel_stride);
                sums[row][vector] += a[row * a_stride + k] * weights;
            };
            // The inner loop's operands stay in registers, so it is the shorter one.
            if constexpr (ROWS > VECTORS) unrolled<ROWS, VECTORS>(accumulate);
            else unrolled<VECTORS, ROWS>([&](int vector, int row) INLINED { accumulate(row, vector); });
        }
        Tile kept = *this;  // as far as the compiler knows, a store may change any member
        unrolled<ROWS, VECTORS>([&](int row, int vector) INLINED {
            column(vector).store(kept.out + row * kept.out_stride, sums[row][vector]);
        });
    }
};

// The matrix on the right. Packing it into panels pays only if many rows will meet it, or if it is transposed.
class Factor {
public:
    enum Layout { IN_PLACE, PACKED, TRANSPOSED };

    // `source` is [depth][columns], or [columns][depth] if transposed.
    Factor(const float* source, Index depth, Index columns, Layout layout)
        : source(source), depth(depth), columns(columns), transposed(layout == TRANSPOSED),
          panels(divide_up(columns, PANEL)), in_place(layout == IN_PLACE ? columns / PANEL : 0),
          packed(panels - in_place, depth * PANEL) {}

    void pack(Team team) const {
        for (auto [panel, end] = team.share(panels - in_place); panel < end; ++panel) {
            Index from = (in_place + panel) * PANEL, count = std::min(PANEL, columns - from);
            float* to = packed[panel];
            if (count < PANEL) std::fill_n(to, depth * PANEL, 0.f);
            for (Index k = 0; k < depth; ++k, to += PANEL) {
                if (transposed) {
                    for (Index column = 0; column < count; ++column) to[column] = source[(from + column) * depth + k];
                } else {
                    const float* row = source + k * columns + from;
                    each_span(count, [=](Span span) INLINED { span.store(to, span.load(row)); });
                }
            }
        }
    }

    // Rows [first, first + rows) of `out` become those of `a` times this. Each member of the team takes some columns.
    void multiply(const Scratch& a, const Scratch& out, Index first, Index rows, Team team) const {
        auto [begin, end] = team.share(panels);
        Index middle = std::clamp(in_place, begin, end);
        Tile tile{a[first], a.stride, nullptr, columns, PANEL, out[first] + begin * PANEL, out.stride, depth, true};
        if (begin < middle) {
            tile.b = source + begin * PANEL;
            cover(tile, rows, middle - begin, DEPTH_IN_PLACE);
        }
        if (middle < end) {
            tile.b = packed[middle - in_place], tile.b_stride = PANEL, tile.panel_stride = packed.stride;
            tile.out = out[first] + middle * PANEL;
            cover(tile, rows, end - middle, DEPTH_PACKED);
        }
    }

private:
    static constexpr Index TILE_ROWS = 6;
    static constexpr Index DEPTH_PACKED = 4096 / PANEL;  // half of a small first-level cache
    static constexpr Index DEPTH_IN_PLACE = 16;          // each row is a stream for the prefetcher to follow

    const float* source;
    Index depth, columns;
    bool transposed;
    Index panels, in_place;  // how many there are, and how many of the first are read from the source
    Scratch packed;

    static void cover(Tile whole, Index rows, Index panels, Index block) {
        Index tiles = divide_up(rows, TILE_ROWS), each = rows / tiles, longer = rows % tiles;
        Index wide = rows == 1 ? 4 : rows <= 3 ? 2 : 1;  // few rows need more columns to keep the adders busy
        for (Index k = 0; k < whole.depth; k += block)
            for (Index panel = 0, width; panel < panels; panel += width) {
                width = panel + wide <= panels ? wide : 1;
                Tile tile = whole;
                tile.a += k, tile.b += k * tile.b_stride + panel * tile.panel_stride, tile.out += panel * PANEL;
                tile.depth = std::min(block, whole.depth - k), tile.first = k == 0;
                for (Index at = 0; at < tiles; ++at) {
                    Index height = each + (at < longer);
                    run(tile, height, width > 1);
                    tile.a += height * tile.a_stride, tile.out += height * tile.out_stride;
                }
            }
    }

    INLINE static void run(const Tile& tile, Index rows, bool wide) {
        switch (rows) {
            case 1: return wide ? tile.run<1, 4>() : tile.run<1, 1>();
            case 2: return wide ? tile.run<2, 2>() : tile.run<2, 1>();
            case 3: return wide ? tile.run<3, 2>() : tile.run<3, 1>();
            case 4: return tile.run<4, 1>();
            case 5: return tile.run<5, 1>();
            default: return tile.run<TILE_ROWS, 1>();
        }
    }
};

}  // namespace oarlock
