// Max pooling with the channels last. As in ATen, an index is a pixel of the image, the first of equals wins, and NaN
// wins.
#include "images.h"
#include "threads.h"

namespace oarlock::max_pool {

// Calls body(output pixel, each_pixel) for each window. each_pixel(visit) calls visit(pixel) for those in the image.
template <class T, class U, class Body>
INLINE void each_window(Windows windows, Images<T> x, Images<U> out, Body body) {
    auto inside = [=](int axis, Index at, Index size) INLINED {
        Index first = at * windows.stride[axis] - windows.padding[axis];
        return Range{std::max<Index>(first, 0), std::min(first + windows.size[axis], size)};
    };
    bool usual = windows.size == Pair{2, 2} && windows.padding == Pair{0, 0};
    for (Index y = 0; y < out.height; ++y) {
        for (Index across = 0; usual && across < out.width; ++across)
            body(y * out.width + across, [&](auto visit) INLINED {
                Index corner = y * windows.stride[0] * x.width + across * windows.stride[1];
                unrolled<2, 2>([&](int row, int column) INLINED { visit(corner + row * x.width + column); });
            });
        for (Index across = 0; !usual && across < out.width; ++across)
            body(y * out.width + across,
                 [&, rows = inside(0, y, x.height), columns = inside(1, across, x.width)](auto visit) INLINED {
                     for (Index row = rows.begin; row < rows.end; ++row)
                         for (Index column = columns.begin; column < columns.end; ++column)
                             visit(row * x.width + column);
                 });
    }
}

template <class T, class U>
Windows checked(Windows windows, Images<T> x, Images<U> out) {
    windows.check(x, out);
    require(x.channels == out.channels && x.area() <= INT32_MAX, "the output", "must fit the input");
    require(windows.padding[0] < windows.size[0] && windows.padding[1] < windows.size[1], "the padding", "is too wide");
    return windows;
}

void max_pool(Strided<const float> x_, Pair size, Pair stride, Pair padding, Strided<float> out_,
              Strided<std::int32_t> indices_, int threads) {
    auto x = images_of(x_, "x");
    auto out = images_of(out_, "out");
    auto indices = images_like(out, indices_, "indices");
    Windows windows = checked({size, stride, padding}, x, out);
    parallel_for(x.count, x_.size(), threads, [=](Index image) {
        const float* from = x.pixel(image);
        float* to = out.pixel(image);
        std::int32_t* places = indices.pixel(image);
        each_window(windows, x, out, [=, channels = x.channels](Index pixel, auto each_pixel) INLINED {
            each_whole_span(channels, [&](Span span) INLINED {
                Floats best{};
                Ints where{};
                bool first = true;
                each_pixel([&](Index at) INLINED {
                    Floats value = span.load(from + at * channels);
                    Ints wins = std::exchange(first, false) ? splat(-1) : (value > best) | (value != value);
                    best = wins < 0 ? value : best, where = wins < 0 ? splat(std::int32_t(at)) : where;
                });
                span.store(to + pixel * channels, best), span.store(places + pixel * channels, where);
            });
        });
    });
}

void max_pool_grad(Strided<const float> d_out_, Strided<const std::int32_t> indices_, Pair size, Pair stride,
                   Pair padding, Strided<float> d_x_, int threads) {
    auto d_out = images_of(d_out_, "d_out");
    auto indices = images_like(d_out, indices_, "indices");
    auto d_x = images_of(d_x_, "d_x");
    Windows windows = checked({size, stride, padding}, d_x, d_out);
    bool tiling = size == stride && padding == Pair{0, 0} && d_x.area() == d_out.area() * size[0] * size[1];
    parallel_for(d_x.count, d_x_.size(), threads, [=](Index image) {
        float* to = d_x.pixel(image);
        const float* from = d_out.pixel(image);
        const std::int32_t* places = indices.pixel(image);
        if (!tiling) std::fill_n(to, d_x.area() * d_x.channels, 0.f);
        each_window(windows, d_x, d_out, [=, channels = d_x.channels](Index pixel, auto each_pixel) INLINED {
            auto spread = [&](Span span, bool adds) INLINED {
                Floats slope = span.load(from + pixel * channels);
                Ints where = span.load(places + pixel * channels);
                each_pixel([&](Index at) INLINED {
                    Floats share = where == std::int32_t(at) ? slope : Floats{};
                    adds ? span.add(to + at * channels, share) : span.store(to + at * channels, share);
                });
            };
            if (tiling) each_whole_span(channels, [&](Span span) INLINED { spread(span, false); });
            else each_span(channels, [&](Span span) INLINED { spread(span, true); });
        });
    });
}

const Export exports[] = {{"max_pool", max_pool}, {"max_pool_grad", max_pool_grad}};

}  // namespace oarlock::max_pool
