// Sums down the columns of a tall matrix, which keep their digits: short chains of floats, gathered into doubles.
#pragma once

#include <array>
#include <vector>

#include "threads.h"

namespace oarlock {

template <int COUNT>
class ColumnSums {
public:
    using Terms = std::array<Floats, COUNT>;

    ColumnSums(Index width, int threads)
        : width(width), threads(threads), chains(threads * COUNT, width), totals(threads * COUNT * chains.stride) {}

    // Adds terms(row, span) over this member's share of the rows. It may be called twice for an element.
    // The team must wait before it reads a sum.
    template <class Body>
    INLINE void add(Index rows, Team team, Body terms) {
        Index own = team.member * COUNT, width = this->width;
        Index together = width < 128 ? 8 : 2;  // wide rows share cache sets, and are read best one after another
        for (auto [begin, end] = team.share(rows); begin < end; begin += CHAIN * together) {
            std::fill_n(chains[own], COUNT * chains.stride, 0.f);
            for (Index first = begin, stop = std::min(begin + CHAIN * together, end); first < stop; first += together)
                each_whole_span(width, [&, last = std::min(first + together, stop)](Span span) INLINED {
                    Terms sums{};
                    for (Index row = first; row < last; ++row) {
                        Terms next = terms(row, span);
                        unrolled<COUNT, 1>([&](int at, int) INLINED { sums[at] += next[at]; });
                    }
                    Span place{round_up(span.at, LANES), LANES};
                    unrolled<COUNT, 1>([&](int at, int) INLINED { place.add(chains[own + at], sums[at]); });
                });
            for (Index at = own; at < own + COUNT; ++at)
                for (Index column = 0; column < round_up(width, LANES); ++column)
                    totals[at * chains.stride + column] += chains[at][column];
        }
    }

    double operator()(int which, Index column) const {
        if (width > LANES && column >= width / LANES * LANES)
            column += LANES - width % LANES;  // that vector stepped back
        double sum = 0;
        for (Index member = 0; member < threads; ++member)
            sum += totals[(member * COUNT + which) * chains.stride + column];
        return sum;
    }

private:
    static constexpr Index CHAIN = 32;
    Index width, threads;
    Scratch chains;
    std::vector<double> totals;
};

}  // namespace oarlock
