// Batch normalization with the channels last, and the residual and ReLU after it. The twins are in
// kernels/nn/batch_norm.py.
#include <cmath>

#include "column_sums.h"
#include "images.h"

namespace oarlock::batch_norm {

void channel_moments(Strided<const float> x_, Out mean_, Out variance_, int threads) {
    auto x = images_of(x_, "x").pixels();
    float *mean = numbers_of(mean_, "mean", x.width), *variance = numbers_of(variance_, "variance", x.width);
    threads = threads_for(x.count * x.width, threads);
    ColumnSums<1> sums(x.width, threads), squares(x.width, threads);
    in_team(threads, [&](Team team) {
        sums.add(x.count, team, [x](Index row, Span span) INLINED { return std::array{span.load(x[row])}; });
        team.wait();
        for (auto [at, end] = team.share(x.width); at < end; ++at) mean[at] = float(sums(0, at) / x.count);
        team.wait();
        squares.add(x.count, team, [x, mean](Index row, Span span) INLINED {
            Floats centred = span.load(x[row]) - span.load(mean);
            return std::array{centred * centred};
        });
    });
    for (Index at = 0; at < x.width; ++at) variance[at] = float(squares(0, at) / x.count);
}

void normalize(Strided<const float> x_, In scale_, In bias_, In mean_, In variance_, float epsilon,
               Strided<const float> residual_, bool relu, Strided<float> y_, Out inverse_std_, int threads) {
    auto images = images_of(x_, "x");
    auto x = images.pixels(), residual = images_like(images, residual_, "the residual", true).pixels();
    auto y = images_like(images, y_, "y").pixels();
    const float *scale = numbers_of(scale_, "scale", x.width), *bias = numbers_of(bias_, "bias", x.width);
    const float *mean = numbers_of(mean_, "mean", x.width), *variance = numbers_of(variance_, "variance", x.width);
    float* inverse_std = numbers_of(inverse_std_, "inverse_std", x.width);
    std::vector<float> gains(x.width);
    for (Index at = 0; at < x.width; ++at)
        gains[at] = scale[at] * (inverse_std[at] = 1 / std::sqrt(variance[at] + epsilon));
    parallel_for(x.count, x.count * x.width, threads,
                 [=, gain = gains.data(), floor = floor_for(relu)](Index row) INLINED {
                     each_whole_span(x.width, [&](Span span) INLINED {
                         Floats value = (span.load(x[row]) - span.load(mean)) * span.load(gain) + span.load(bias);
                         span.store(y[row], at_least(residual ? value + span.load(residual[row]) : value, floor));
                     });
                 });
}

// For statistics that were those of x itself. With `rectified`, d_y is the gradient of that, the result of a ReLU.
void normalize_grad(Strided<const float> d_y_, Strided<const float> rectified_, Strided<const float> x_, In scale_,
                    In mean_, In inverse_std_, Strided<float> d_x_, Out d_scale_, Out d_bias_, int threads) {
    auto images = images_of(x_, "x");
    auto x = images.pixels(), d_y = images_like(images, d_y_, "d_y").pixels();
    auto rectified = images_like(images, rectified_, "rectified", true).pixels();
    auto d_x = images_like(images, d_x_, "d_x", true).pixels();
    const float *scale = numbers_of(scale_, "scale", x.width), *mean = numbers_of(mean_, "mean", x.width);
    const float* inverse_std = numbers_of(inverse_std_, "inverse_std", x.width);
    float *d_scale = numbers_of(d_scale_, "d_scale", x.width), *d_bias = numbers_of(d_bias_, "d_bias", x.width);
    auto terms = [=](Index row, Span span) INLINED {
        Floats slope = span.load(d_y[row]);
        if (rectified) slope = span.load(rectified[row]) <= 0.f ? Floats{} : slope;
        return std::array{slope, span.load(x[row]) - span.load(mean)};
    };
    threads = threads_for(x.count * x.width, threads);
    ColumnSums<2> sums(x.width, threads);
    Scratch factors(3, x.width);
    in_team(threads, [&](Team team) {
        sums.add(x.count, team, [terms](Index row, Span span) INLINED {
            auto [slope, centred] = terms(row, span);
            return std::array{slope, slope * centred};
        });
        team.wait();
        float *gain = factors[0], *level = factors[1], *tilt = factors[2];
        for (auto [at, end] = team.share(x.width); at < end; ++at) {
            d_bias[at] = float(sums(0, at)), d_scale[at] = float(sums(1, at) * inverse_std[at]);
            gain[at] = scale[at] * inverse_std[at], level[at] = d_bias[at] / x.count;
            tilt[at] = d_scale[at] * inverse_std[at] / x.count;
        }
        if (!d_x) return;
        team.wait();
        each_index(team.share(x.count), [=](Index row) INLINED {
            each_whole_span(x.width, [&](Span span) INLINED {
                auto [slope, centred] = terms(row, span);
                span.store(d_x[row], (slope - span.load(level) - centred * span.load(tilt)) * span.load(gain));
            });
        });
    });
}

const Export exports[] = {
    {"channel_moments", channel_moments},
    {"normalize", normalize},
    {"normalize_grad", normalize_grad},
};

}  // namespace oarlock::batch_norm
