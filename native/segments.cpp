// Reductions over the rows of each sequence. Their twins are in kernels/sequence/segments.py.
#include <cmath>
#include <limits>

#include "binding.h"
#include "threads.h"

namespace oarlock::segments {

float divisor(Index length, float power) { return float(std::pow(double(length), double(power))); }

void total(In x_, Array<const Index> offsets, float power, float padding, Out out_, int threads) {
    auto x = rows_of(x_, "x");
    Sequences sequences(offsets, x.count);
    auto out = rows_of(out_, "out", sequences.count, x.width);
    parallel_for(sequences.count, x.count * x.width, threads, [&](Index sequence) {
        Index length = sequences.length(sequence);
        float* sums = out[sequence];
        std::fill_n(sums, x.width, length ? 0.f : padding);
        for (Index row = sequences.begin(sequence); row < sequences.end(sequence); ++row)
            each_span(x.width, [sums, values = x[row]](Span span) INLINED { span.add(sums, span.load(values)); });
        float by = length ? divisor(length, power) : 1.f;
        each_span(x.width, [=](Span span) INLINED { span.store(sums, span.load(sums) / by); });
    });
}

void total_grad(In d_out_, Array<const Index> offsets, float power, Out d_x_, int threads) {
    auto d_x = rows_of(d_x_, "d_x");
    Sequences sequences(offsets, d_x.count);
    auto d_out = rows_of(d_out_, "d_out", sequences.count, d_x.width);
    parallel_for(sequences.count, d_x.count * d_x.width, threads, [&](Index sequence) {
        Index first = sequences.begin(sequence), end = sequences.end(sequence);
        if (first == end) return;
        float by = divisor(end - first, power);
        each_span(d_x.width, [&](Span span) INLINED { span.store(d_x[first], span.load(d_out[sequence]) / by); });
        for (Index row = first + 1; row < end; ++row) std::copy_n(d_x[first], d_x.width, d_x[row]);
    });
}

void largest(In x_, Array<const Index> offsets, float padding, Out out_, Array<std::int32_t> winners_, int threads) {
    auto x = rows_of(x_, "x");
    require(x.count <= std::numeric_limits<std::int32_t>::max(), "x", "has too many rows");
    Sequences sequences(offsets, x.count);
    auto out = rows_of(out_, "out", sequences.count, x.width);
    auto winners = rows_of(winners_, "winners", sequences.count, x.width);
    parallel_for(sequences.count, x.count * x.width, threads, [&](Index sequence) {
        Index first = sequences.begin(sequence), end = sequences.end(sequence);
        float* peaks = out[sequence];
        std::int32_t* rows = winners[sequence];
        std::fill_n(rows, x.width, first < end ? std::int32_t(first) : -1);
        first < end ? std::copy_n(x[first], x.width, peaks) : std::fill_n(peaks, x.width, padding);
        for (Index row = first + 1; row < end; ++row)
            each_span(x.width, [=, values = x[row]](Span span) INLINED {
                Floats value = span.load(values), peak = span.load(peaks);
                Ints wins = ~(value <= peak) & (peak == peak);  // the first NaN wins for good
                span.store(peaks, wins ? value : peak);
                span.store(rows, wins ? splat(std::int32_t(row)) : span.load(rows));
            });
    });
}

void largest_grad(In d_out_, Array<const Index> offsets, Array<const std::int32_t> winners_, Out d_x_, int threads) {
    auto d_x = rows_of(d_x_, "d_x");
    Sequences sequences(offsets, d_x.count);
    auto d_out = rows_of(d_out_, "d_out", sequences.count, d_x.width);
    auto winners = rows_of(winners_, "winners", sequences.count, d_x.width);
    parallel_for(sequences.count, d_x.count * d_x.width, threads, [&](Index sequence) {
        const std::int32_t* rows = winners[sequence];
        for (Index row = sequences.begin(sequence); row < sequences.end(sequence); ++row)
            each_span(d_x.width, [=, from = d_out[sequence], to = d_x[row]](Span span) INLINED {
                span.store(to, span.load(rows) == std::int32_t(row) ? span.load(from) : Floats{});
            });
    });
}

const Export exports[] = {
    {"total", total},
    {"total_grad", total_grad},
    {"largest", largest},
    {"largest_grad", largest_grad},
};

}  // namespace oarlock::segments
