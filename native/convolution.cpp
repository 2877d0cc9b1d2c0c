// Convolution with any stride, an image at a time, for filters that fit in the cache.
// With the channels last, each row of a window is one stretch of memory, so a window is a row of a product as it lies.
#include "images.h"
#include "tiles.h"

namespace oarlock::convolution {

constexpr Index BAND = 256;  // about how many pixels go into the filters' gradient at once

// The sizes of a convolution, and of its input once padded.
struct Layer {
    Windows windows;
    Index channels, filters, down, across;
    Index line, padded_size;  // numbers in a padded row, and in a padded image
    Index stretch, depth;     // numbers in a row of a window, and in a window

    template <class X, class W, class Y>
    Layer(Images<X> x, Images<W> w, Images<Y> out, Pair stride, Pair padding)
        : windows{{w.height, w.width}, stride, padding}, channels(x.channels), filters(w.count), down(out.height),
          across(out.width), line((x.width + 2 * padding[1]) * channels),
          padded_size((x.height + 2 * padding[0]) * line), stretch(w.width * channels), depth(w.height * stretch) {
        windows.check(x, out);
        require(w.channels == channels && out.channels == filters, "the filters", "must fit the channels");
    }

    bool is_padded() const { return windows.padding[0] || windows.padding[1]; }
    Index inset() const { return windows.padding[0] * line + windows.padding[1] * channels; }
    Index step_down() const { return windows.stride[0] * line; }
    Index step_across() const { return windows.stride[1] * channels; }

    // Gives the offset of each window in turn.
    auto corners() const {
        return [*this, row = Index(0), column = Index(-1)]() mutable {
            if (++column == across) column = 0, ++row;
            return row * step_down() + column * step_across();
        };
    }
};

// For each thread, an image inside a border of zeros.
class Padded {
public:
    Padded(const Layer& layer, int threads) : layer(layer), images(threads, layer.is_padded() ? layer.padded_size : 0) {
        std::fill_n(images[0], threads * images.stride, 0.f);
    }

    const float* of(Images<const float> x, Index image, Team team) const {
        if (!layer.is_padded()) return x.pixel(image);
        for (Index y = 0; y < x.height; ++y)
            std::copy_n(x.pixel(image, y), x.width * x.channels, images[team.member] + layer.inset() + y * layer.line);
        return images[team.member];
    }

private:
    const Layer& layer;
    Scratch images;
};

void convolve(Strided<const float> x_, Strided<const float> w_, In bias, bool relu, Pair stride, Pair padding,
              Strided<float> out_, int threads) {
    auto x = images_of(x_, "x"), w = images_of(w_, "the filters");
    auto out = images_of(out_, "out");
    Layer layer(x, w, out, stride, padding);
    Finish finish{false, numbers_of(bias, "bias", w.count, true), floor_for(relu)};
    Scratch packed(1, packed_size(layer.depth, w.count));
    Strips right = pack(w.data, layer.depth, w.count, 1, layer.depth, packed[0]);
    Padded padded(layer, threads);
    in_team(threads, [&](Team team) {
        each_index(team.share(x.count), [&](Index image) {
            auto next_row = [&, from = padded.of(x, image, team), corner = layer.corners(),
                             pixel = Index(0)]() mutable {
                return RowPair{from + corner(), out.pixel(image, 0, pixel++)};
            };
            multiply(out.area(), next_row, {layer.stretch, 1, w.height, layer.line}, right, finish);
        });
    });
}

void convolve_input_grad(Strided<const float> d_out_, Strided<const float> w_, Pair stride, Pair padding,
                         Strided<float> d_x_, int threads) {
    auto d_out = images_of(d_out_, "d_out"), w = images_of(w_, "the filters");
    auto d_x = images_of(d_x_, "d_x");
    Layer layer(d_x, w, d_out, stride, padding);
    Scratch packed(w.height, packed_size(w.count, layer.stretch)),
        padded(threads, layer.is_padded() ? layer.padded_size : 0);
    std::vector<Strips> rows;
    for (Index row = 0; row < w.height; ++row)
        rows.push_back(pack(w.pixel(0, row), w.count, layer.stretch, layer.depth, 1, packed[row]));
    in_team(threads, [&](Team team) {
        each_index(team.share(d_x.count), [&](Index image) {
            float* sums = layer.is_padded() ? padded[team.member] : d_x.pixel(image);
            std::fill_n(sums, layer.padded_size, 0.f);
            for (Index row = 0; row < w.height; ++row) {
                auto next_row = [&, corner = layer.corners(), pixel = Index(0)]() mutable {
                    return RowPair{d_out.pixel(image, 0, pixel++), sums + row * layer.line + corner()};
                };
                multiply(d_out.area(), next_row, {w.count}, rows[row], {true});
            }
            for (Index y = 0; layer.is_padded() && y < d_x.height; ++y)
                std::copy_n(sums + layer.inset() + y * layer.line, d_x.width * d_x.channels, d_x.pixel(image, y));
        });
    });
}

void convolve_filter_grad(Strided<const float> x_, Strided<const float> d_out_, Pair stride, Pair padding,
                          Strided<float> d_w_, int threads) {
    auto x = images_of(x_, "x"), d_out = images_of(d_out_, "d_out");
    auto d_w = images_of(d_w_, "d_w");
    Layer layer(x, d_w, d_out, stride, padding);
    Index band = divide_up(BAND, layer.across), width = round_up(layer.filters, LANES);
    Scratch packed(threads, packed_size(band * layer.across, width));
    Partials partials(threads, layer.depth * width);
    Padded padded(layer, threads);
    in_team(threads, [&](Team team) {
        float* sums = partials.zeroed(team);
        each_index(team.share(x.count), [&](Index image) {
            const float* from = padded.of(x, image, team);
            for (Index y = 0; y < layer.down; y += band) {
                Index runs = std::min(band, layer.down - y);
                Strips right = pack(d_out.pixel(image, y), runs * layer.across, layer.filters, layer.filters, 1,
                                    packed[team.member]);
                right.width = width;
                auto next_row = [&, line = from + y * layer.step_down(), at = Index(-1), to = sums - width]() mutable {
                    if (++at == layer.stretch) at = 0, line += layer.line;
                    return RowPair{line + at, to += width};
                };
                multiply(layer.depth, next_row, {layer.across, layer.step_across(), runs, layer.step_down()}, right,
                         {true});
            }
        });
        auto [first, end] = team.share(layer.depth);
        const float* totals = partials.total(team, {first * width, end * width});
        transpose(totals + first * width, width, end - first, layer.filters, d_w.data + first, layer.depth);
    });
}

const Export exports[] = {
    {"convolve", convolve},
    {"convolve_input_grad", convolve_input_grad},
    {"convolve_filter_grad", convolve_filter_grad},
};

}  // namespace oarlock::convolution
