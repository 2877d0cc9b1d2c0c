// Lookups, and sparse gradients: a few rows of a tall matrix, with their numbers. The twins are in kernels/rows.py.
#include <cmath>
#include <numeric>

#include "binding.h"
#include "threads.h"

namespace oarlock::sparse_rows {

bool are_within(const Index* rows, Index count, Index height) {
    return std::all_of(rows, rows + count, [=](Index row) { return row >= 0 && row < height; });
}

const Index* checked_rows(Array<const Index> rows, Index count, Index height) {
    const Index* numbers = numbers_of(rows, "rows", count);
    require(are_within(numbers, count, height), "a row", "is out of range");
    return numbers;
}

// The positions of the rows in rising order, equal ones as they came. It is a radix sort.
std::vector<Index> order_of(const Index* rows, Index count, Index height) {
    constexpr Index BITS = 9, DIGITS = 1 << BITS;
    std::vector<Index> order(count), next(count);
    std::iota(order.begin(), order.end(), 0);
    for (Index shift = 0; shift < 63 && (height - 1) >> shift > 0; shift += BITS, order.swap(next)) {
        Index starts[DIGITS + 1] = {};
        for (Index at = 0; at < count; ++at) ++starts[(rows[at] >> shift & (DIGITS - 1)) + 1];
        std::partial_sum(starts, starts + DIGITS, starts);
        for (Index at : order) next[starts[rows[at] >> shift & (DIGITS - 1)]++] = at;
    }
    return order;
}

// Returns how many distinct rows there are.
Index merge_rows(Array<const Index> rows_, In values_, Index height, Array<Index> distinct_, Out sums_, int threads) {
    auto values = rows_of(values_, "values");
    auto sums = rows_of(sums_, "sums", values.count, values.width);
    const Index* rows = checked_rows(rows_, values.count, height);
    Index* distinct = numbers_of(distinct_, "distinct", values.count);
    std::vector<Index> order = order_of(rows, values.count, height), starts;
    for (Index at = 0; at < values.count; ++at)
        if (at == 0 || rows[order[at]] != rows[order[at - 1]]) starts.push_back(at);
    Index count = starts.size();
    starts.push_back(values.count);
    parallel_for(count, values.count * values.width, threads, [&](Index group) {
        distinct[group] = rows[order[starts[group]]];
        each_span(values.width, [&](Span span) INLINED {
            Floats sum{};
            for (Index at = starts[group]; at < starts[group + 1]; ++at) sum += span.load(values[order[at]]);
            span.store(sums[group], sum);
        });
    });
    return count;
}

// It does nothing, and returns false, if an id is out of range.
bool look_up(In table_, Array<const Index> ids_, Out out_, int threads) {
    constexpr Index AHEAD = 16;  // a large table's rows are seldom in the cache
    auto table = rows_of(table_, "table");
    require(ids_.is_valid(), "ids", "must be given");
    const Index *ids = ids_.data(), count = ids_.size();
    Rows<float> out{numbers_of(out_, "out", count * table.width), count, table.width};
    if (!are_within(ids, count, table.count)) return false;
    parallel_for(count, count * table.width, threads, [=](Index at) {
        __builtin_prefetch(table[ids[std::min(at + AHEAD, count - 1)]]);
        each_span(table.width, [=](Span span) INLINED { span.store(out[at], span.load(table[ids[at]])); });
    });
    return true;
}

// Each thread has a band of the target, so a row's terms are added in order.
void add_rows(Out target_, Array<const Index> rows_, In values_, float factor, int threads) {
    auto target = rows_of(target_, "target");
    auto values = rows_of(values_, "values", ANY, target.width);
    const Index* rows = checked_rows(rows_, values.count, target.count);
    in_team(threads_for(values.count * values.width, threads), [&](Team team) {
        Range own = team.share(target.count);
        for (Index at = 0; at < values.count; ++at)
            if (rows[at] >= own.begin && rows[at] < own.end)
                each_span(target.width,
                          [&](Span span) INLINED { span.add(target[rows[at]], span.load(values[at]) * factor); });
    });
}

// The rows must be merged. Unless it is lazy, the others step too, with a gradient of zeros that is never stored.
void adam_rows(Out param_, Array<const Index> rows_, In values_, Out means_, Out squares_, float rate, double beta1,
               double beta2, float floor, bool lazy, int threads) {
    auto param = rows_of(param_, "param");
    auto means = rows_of(means_, "means", param.count, param.width);
    auto squares = rows_of(squares_, "squares", param.count, param.width);
    auto values = rows_of(values_, "values", ANY, param.width);
    const Index *rows = checked_rows(rows_, values.count, param.count), *end = rows + values.count;
    require(std::adjacent_find(rows, end, std::greater_equal<>()) == end, "rows", "must rise");
    float new1 = float(1 - beta1), new2 = float(1 - beta2), old2 = float(beta2);
    auto step = [=](Index first, Index count, const float* slopes) {
        float *weights = param[first], *own_means = means[first], *own_squares = squares[first];
        each_span(count * param.width, [=](Span span) INLINED {
            Floats slope = slopes ? span.load(slopes) : Floats{}, mean = span.load(own_means);
            Floats square = span.load(own_squares) * old2 + slope * slope * new2;
            mean += (slope - mean) * new1;
            span.store(own_squares, square), span.store(own_means, mean);
            span.store(weights, span.load(weights) - rate * mean / (square_root(square) + floor));
        });
    };
    Index moved = lazy ? values.count : param.count;
    in_team(threads_for(2 * moved * param.width, threads), [&](Team team) {
        auto [next, last] = team.share(moved);
        if (lazy) return each_index({next, last}, [&](Index at) { step(rows[at], 1, values[at]); });
        for (auto* row = std::lower_bound(rows, end, next); row != end && *row < last; next = *row++ + 1) {
            step(next, *row - next, nullptr);
            step(*row, 1, values[row - rows]);
        }
        step(next, last - next, nullptr);
    });
}

const Export exports[] = {
    {"look_up", look_up}, {"merge_rows", merge_rows}, {"add_rows", add_rows}, {"adam_rows", adam_rows}};

}  // namespace oarlock::sparse_rows
