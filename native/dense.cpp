// The small steps around a product, each in one pass. Their twins are in kernels/dense.py.
#include <cmath>

#include "activation.h"
#include "threads.h"

namespace oarlock::dense {

// Unlike a recurrence's, it keeps its digits near zero.
INLINE Floats exact_tanh(Floats x) {
    Floats size = x < 0.f ? -x : x, square = x * x;
    Floats far = 1.f - 2.f / (1.f + exp_in_range(clamp(size * 2.f, 0.f, 40.f)));
    Floats series = ((square * (-1382.f / 155925) + 62.f / 2835) * square - 17.f / 315) * square + 2.f / 15;
    return size < 0.35f ? x + x * square * (series * square - 1.f / 3) : x < 0.f ? -far : far;
}

void biased_tanh(Out x_, In bias_, int threads) {
    auto x = rows_of(x_, "x");
    require(bias_.is_valid() && Index(bias_.size()) == x.width, "bias", "must have one number for each column");
    parallel_for(x.count, x.count * x.width * 8, threads, [&, bias = bias_.data()](Index row) {
        each_span(x.width, [=, values = x[row]](Span span) INLINED {
            span.store(values, exact_tanh(span.load(values) + span.load(bias)));
        });
    });
}

// Each thread takes a band of columns, so the sums do not depend on the number of threads.
void activation_grad(In out_, In d_out_, const char* name, Out d_x_, Out d_bias_, int threads) {
    Activation activation(name);
    auto out = rows_of(out_, "out");
    auto d_out = rows_of(d_out_, "d_out", out.count, out.width);
    auto d_x = rows_of(d_x_, "d_x", out.count, out.width);
    require(d_bias_.is_valid() && Index(d_bias_.size()) == out.width, "d_bias", "must have one number for each column");
    constexpr Index BAND = 256;
    parallel_for(divide_up(out.width, BAND), out.count * out.width, threads, [&](Index band) {
        Index first = band * BAND, width = std::min(BAND, out.width - first);
        float* sums = d_bias_.data() + first;
        std::fill_n(sums, width, 0.f);
        for (Index row = 0; row < out.count; ++row)
            each_span(width, [&](Span span) INLINED {
                Floats slope = activation.back(span.load(out[row] + first), span.load(d_out[row] + first));
                span.store(d_x[row] + first, slope);
                span.add(sums, slope);
            });
    });
}

bool are_classes(Array<const Index> labels, Index count, Index classes, Index ignored) {
    require(labels.is_valid() && Index(labels.size()) == count, "labels", "must have one for each row");
    return std::all_of(labels.data(), labels.data() + count, [=](Index label) {
        return label >= 0 && label < classes && label != ignored;
    });
}

// Both of these do nothing, and return false, if a label is ignored or is no class.
bool softmax_loss(In logits_, Array<const Index> labels, Index ignored, float lowest, Out softmax_, Out loss_,
                  int threads) {
    auto logits = rows_of(logits_, "logits");
    auto softmax = rows_of(softmax_, "softmax", logits.count, logits.width);
    auto loss = rows_of(loss_, "loss", logits.count, 1);
    if (!are_classes(labels, logits.count, logits.width, ignored)) return false;
    parallel_for(logits.count, logits.count * logits.width * 8, threads, [&](Index row) {
        const float* x = logits[row];
        float* out = softmax[row];
        float peak = *std::max_element(x, x + logits.width);
        each_span(logits.width, [=](Span span) INLINED {
            Floats shifted = span.load(x) - peak;
            span.store(out, shifted < -87.f ? Floats{} : exp_in_range(clamp(shifted, -87.f, 0.f)));
        });
        double total = 0;
        for (Index at = 0; at < logits.width; ++at) total += out[at];
        each_span(logits.width, [=](Span span) INLINED { span.store(out, span.load(out) / float(total)); });
        *loss[row] = float(std::log(total)) - std::max(x[labels.data()[row]] - peak, lowest);
    });
    return true;
}

bool softmax_loss_grad(In softmax_, Array<const Index> labels, Index ignored, In d_loss_, Out d_logits_, int threads) {
    auto softmax = rows_of(softmax_, "softmax");
    auto d_loss = rows_of(d_loss_, "d_loss", softmax.count, 1);
    auto d_logits = rows_of(d_logits_, "d_logits", softmax.count, softmax.width);
    if (!are_classes(labels, softmax.count, softmax.width, ignored)) return false;
    parallel_for(softmax.count, softmax.count * softmax.width, threads, [&](Index row) {
        float weight = *d_loss[row];
        each_span(softmax.width, [&](Span span) INLINED { span.store(d_logits[row], span.load(softmax[row]) * weight); });
        d_logits[row][labels.data()[row]] -= weight;
    });
    return true;
}

const Export exports[] = {
    {"biased_tanh", biased_tanh},
    {"activation_grad", activation_grad},
    {"softmax_loss", softmax_loss},
    {"softmax_loss_grad", softmax_loss_grad},
};

}  // namespace oarlock::dense
