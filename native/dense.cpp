// The small steps around a product, each in one pass. Their twins are in kernels/dense.py.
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
        each_span(softmax.width,
                  [&](Span span) INLINED { span.store(d_logits[row], span.load(softmax[row]) * weight); });
        d_logits[row][labels.data()[row]] -= weight;
    });
    return true;
}

const Export exports[] = {
    {"activation_grad", activation_grad},
    {"softmax_loss", softmax_loss},
    {"softmax_loss_grad", softmax_loss_grad},
};

}  // namespace oarlock::dense
