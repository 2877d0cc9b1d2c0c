// Connectionist temporal classification. kernels/sequence/ctc.py has its twin, and explains the states.
#include <cmath>
#include <vector>

#include "binding.h"
#include "threads.h"

namespace oarlock::ctc {

constexpr float NEVER = -1e30f;  // the logarithm of 0
constexpr Index MARGIN = 2;      // states that never occur, on each side of a row

INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }
INLINE Floats exp_below(Floats x, Floats top) { return exp_in_range(clamp(x - top, -87, 0)); }

// The sum of the exponentials is from 1 to 3, where its logarithm is a short series for 2 artanh(z).
INLINE Floats log_sum_exp(Floats a, Floats b, Floats c) {
    Floats top = larger(larger(a, b), c), sum = exp_below(a, top) + exp_below(b, top) + exp_below(c, top);
    Floats z = (sum - 1.f) / (sum + 1.f), series{};
#pragma GCC unroll 11
    for (int power = 21; power > 0; power -= 2) series = series * (z * z) + 2.f / float(power);
    return top + series * z;
}

// One sequence's log-probabilities, by step and state. Each step is kept relative to its highest, to save digits.
class Lattice {
public:
    Lattice(Rows<const float> log_softmax, const Index* label, Index length, Index blank)
        : log_softmax(log_softmax),
          label(label),
          blank(blank),
          steps(log_softmax.count),
          states(2 * length + 1),
          width(divide_up(states, LANES) * LANES) {}

    Index size() const { return (2 * steps + 4) * (width + MARGIN) + MARGIN; }

    // `memory` has `size()` floats. Returns the log-likelihood.
    double sweep_forwards(float* memory) {
        std::fill_n(cells = memory, size(), NEVER);
        for (Index state = 3; state < states; state += 2)
            if (token(state) != blank && token(state) != token(state - 2)) skips()[state] = 0;
        double total = so_far(-1)[0] = 0;
        for (Index step = 0; step < steps; ++step) {
            for (Index state = 0; state < states; ++state)
                scores(step)[state] = std::max(log_softmax[step][token(state)], NEVER);
            arrive(so_far(step - 1), -1, skips(), so_far(step));
            total += add_and_level(so_far(step), scores(step), so_far(step));
        }
        double last = so_far(steps - 1)[states - 1], other = so_far(steps - 1)[states - 2];
        return total + std::max(last, other) + std::log1p(std::exp(-std::abs(last - other)));
    }

    // Takes each token's posterior probability off the gradient, which holds the softmax.
    void sweep_backwards(Rows<float> gradient) const {
        float *onwards = row(1), *to_come = row(2);
        onwards[states - 1] = 0;
        for (Index step = steps - 1; step >= 0; --step) {
            arrive(onwards, 1, skips() + 2, to_come);
            add_and_level(to_come, scores(step), onwards);
            float *visits = so_far(step), total = 0;
            add_and_level(visits, to_come, visits);
            each([=](Span span) INLINED { span.store(visits, exp_below(span.load(visits), Floats{})); });
            for (Index state = 0; state < states; ++state) total += visits[state];
            for (Index state = 0; state < states; ++state) gradient[step][token(state)] -= visits[state] / total;
        }
    }

private:
    Rows<const float> log_softmax;
    const Index* label;
    Index blank, steps, states, width;
    float* cells = nullptr;

    Index token(Index state) const { return state % 2 ? label[state / 2] : blank; }
    float* row(Index index) const { return cells + MARGIN + index * (width + MARGIN); }
    float* skips() const { return row(0); }  // 0 where a path may arrive from two states before
    float* so_far(Index step) const { return row(4 + step); }
    float* scores(Index step) const { return row(4 + steps + step); }

    template <class Body>
    INLINE void each(Body body) const {
        for (Index at = 0; at < width; at += LANES) body(Span{at, LANES});
    }

    void arrive(const float* from, Index side, const float* penalties, float* out) const {
        each([=](Span span) INLINED {
            Floats skipping = span.load(from + 2 * side) + span.load(penalties);
            span.store(out, log_sum_exp(span.load(from), span.load(from + side), skipping));
        });
    }

    // out = a + b, less the highest of those sums, which it returns.
    float add_and_level(const float* a, const float* b, float* out) const {
        Floats tops = splat(NEVER);
        each([&](Span span) INLINED { tops = larger(span.load(a) + span.load(b), tops); });
        float top = NEVER;
        for (Index lane = 0; lane < LANES; ++lane) top = std::max(top, tops[lane]);
        each([=](Span span) INLINED { span.store(out, span.load(a) + span.load(b) - top); });
        return top;
    }
};

void losses(In log_softmax_, Array<const Index> offsets, Array<const Index> label_, Array<const Index> label_offsets,
            Index blank, Out out_, Out gradient_, int threads) {
    auto log_softmax = rows_of(log_softmax_, "log_softmax");
    auto label = rows_of(label_, "label", ANY, 1);
    Index classes = log_softmax.width;
    Sequences sequences(offsets, log_softmax.count), labels(label_offsets, label.count);
    auto out = rows_of(out_, "out", sequences.count, 1);
    auto gradient = optional_rows_of(gradient_, "gradient", log_softmax.count, classes);
    require(labels.count == sequences.count, "label", "has the wrong number of sequences");
    require(0 <= blank && blank < classes, "blank", "is out of range");
    for (Index row = 0; row < label.count; ++row)
        require(0 <= *label[row] && *label[row] < classes, "label", "is out of range");

    std::vector<Lattice> lattices;
    std::vector<Index> starts{0};
    for (Index at = 0; at < sequences.count; ++at) {
        Rows<const float> own{log_softmax[sequences.begin(at)], sequences.length(at), classes};
        lattices.emplace_back(own, label[labels.begin(at)], labels.length(at), blank);
        starts.push_back(starts.back() + lattices.back().size());
    }
    std::vector<float> memory(starts.back());
    parallel_for(sequences.count, 4 * starts.back(), threads, [&](Index at) {
        double log_likelihood = lattices[at].sweep_forwards(&memory[starts[at]]);
        bool impossible = log_likelihood < NEVER / 2;
        *out[at] = impossible ? 0.f : float(0 - log_likelihood);
        if (!gradient) return;
        Rows<float> own{gradient[sequences.begin(at)], sequences.length(at), classes};
        if (impossible) std::fill(own[0], own[own.count], 0.f);
        else lattices[at].sweep_backwards(own);
    });
}

const Export exports[] = {{"ctc_losses", losses}};

}  // namespace oarlock::ctc
