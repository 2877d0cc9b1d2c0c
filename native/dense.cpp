// The small steps around a product, each in one pass. Their twins are in kernels/math/dense.py.
#include <cmath>

#include "activation.h"
#include "column_sums.h"
#include "images.h"

namespace oarlock::dense {

// The gradient before an activation and its sum for each channel. For "identity" only the sum, and `out` and `d_x` are
// None.
void activation_grad(Strided<const float> out_, Strided<const float> d_out_, const char* name, Strided<float> d_x_,
                     Out d_bias_, int threads) {
    Activation activation(name);
    bool plain = std::string_view(name) == "identity";
    auto images = images_of(d_out_, "d_out");
    auto d_out = images.pixels(), out = images_like(images, out_, "out", plain).pixels();
    auto d_x = images_like(images, d_x_, "d_x", plain).pixels();
    float* d_bias = numbers_of(d_bias_, "d_bias", d_out.width);
    threads = threads_for(d_out.count * d_out.width, threads);
    ColumnSums<1> sums(d_out.width, threads);
    in_team(threads, [&](Team team) {
        sums.add(d_out.count, team, [=](Index row, Span span) INLINED {
            Floats slope = span.load(d_out[row]);
            if (!plain) span.store(d_x[row], slope = activation.back(span.load(out[row]), slope));
            return std::array{slope};
        });
    });
    for (Index at = 0; at < d_out.width; ++at) d_bias[at] = float(sums(0, at));
}

// Returns the largest number and the sum of the exponentials. None of those is taken below e^lowest.
INLINE std::pair<float, float> softmax_row(const float* x, Index width, float lowest, float* out) {
    auto larger = [](auto a, auto b) INLINED { return a > b ? a : b; };
    Floats peaks = splat(NO_FLOOR), totals{};
    each_span(width, [&](Span span) INLINED { peaks = larger(span.padded(span.load(x), NO_FLOOR), peaks); });
    float peak = fold(peaks, larger);
    auto power = [=](Span span) INLINED { return exp_in_range(clamp(span.load(x) - peak, lowest, 0.f)); };
    each_span(width, [&](Span span) INLINED {
        Floats value = span.padded(power(span), 0);
        totals += value;
        if (span.count == LANES) span.store(out, value);  // a part of a vector is slow to read back
    });
    float total = fold(totals, std::plus{});
    each_span(width, [&](Span span)
                         INLINED { span.store(out, (span.count == LANES ? span.load(out) : power(span)) / total); });
    return {peak, total};
}

void softmax(In x_, float lowest, Out out_, int threads) {
    auto x = rows_of(x_, "x");
    auto out = rows_of(out_, "out", x.count, x.width);
    parallel_for(x.count, x.count * x.width * 4, threads,
                 [=](Index row) { softmax_row(x[row], x.width, lowest, out[row]); });
}

void softmax_grad(In out_, In d_out_, Out d_x_, int threads) {
    auto out = rows_of(out_, "out"), d_out = rows_of(d_out_, "d_out", out.count, out.width);
    auto d_x = rows_of(d_x_, "d_x", out.count, out.width);
    parallel_for(out.count, out.count * out.width, threads, [=](Index row) {
        Floats sums{};
        each_span(out.width, [&](Span span) INLINED { sums += span.load(out[row]) * span.load(d_out[row]); });
        float mean = fold(sums, std::plus{});
        each_whole_span(out.width, [&](Span span) INLINED {
            span.store(d_x[row], (span.load(d_out[row]) - mean) * span.load(out[row]));
        });
    });
}

bool are_classes(Array<const Index> labels, Index count, Index classes, Index ignored) {
    require(labels.is_valid() && Index(labels.size()) == count, "labels", "must have one for each row");
    return std::all_of(labels.data(), labels.data() + count,
                       [=](Index label) { return label >= 0 && label < classes && label != ignored; });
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
        auto [peak, total] = softmax_row(x, logits.width, -87.f, softmax[row]);
        *loss[row] = std::log(total) - std::max(x[labels.data()[row]] - peak, lowest);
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
        each_span(softmax.width,
                  [&](Span span) INLINED { span.store(d_logits[row], span.load(softmax[row]) * weight); });
        d_logits[row][labels.data()[row]] -= weight;
    });
    return true;
}

const Export exports[] = {
    {"activation_grad", activation_grad},     {"softmax", softmax},
    {"softmax_grad", softmax_grad},           {"softmax_loss", softmax_loss},
    {"softmax_loss_grad", softmax_loss_grad},
};

}  // namespace oarlock::dense
