// 3x3 convolution with stride 1 by Winograd's F(2x2, 3x3): 16 products for four outputs, in place of 36.
// Its transforms only add, subtract and halve, so it rounds about as little as the direct sum does.
#include "images.h"
#include "tiles.h"

namespace oarlock::winograd {

constexpr Index POINTS = 16;

// The transforms along one axis. `grow` and `filter_back` are the transposes of `shrink` and `filter`.
using Two = std::array<Floats, 2>;
using Three = std::array<Floats, 3>;
using Four = std::array<Floats, 4>;
constexpr auto input = [](Four d) INLINED { return Four{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; };
constexpr auto filter = [](Three g) INLINED {
    return Four{g[0], (g[0] + g[2] + g[1]) * .5f, (g[0] + g[2] - g[1]) * .5f, g[2]};
};
constexpr auto shrink = [](Four m) INLINED { return Two{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; };
constexpr auto grow = [](Two y) INLINED { return Four{y[0], y[0] + y[1], y[0] - y[1], -y[1]}; };
constexpr auto filter_back = [](Four u) INLINED {
    return Three{u[0] + (u[1] + u[2]) * .5f, (u[1] - u[2]) * .5f, u[3] + (u[1] + u[2]) * .5f};
};

// Applies a transform along both axes of a square, from read(y, x) to write(y, x, value).
template <int FROM, int TO, class Transform, class Read, class Write>
INLINE void both_ways(Transform transform, Read read, Write write) {
    std::array<Floats, TO> rows[FROM];
    std::array<Floats, FROM> line;
    unrolled<FROM, 1>([&](int y, int) INLINED {
        unrolled<FROM, 1>([&](int x, int) INLINED { line[x] = read(y, x); });
        rows[y] = transform(line);
    });
    unrolled<TO, 1>([&](int x, int) INLINED {
        unrolled<FROM, 1>([&](int y, int) INLINED { line[y] = rows[y][x]; });
        auto column = transform(line);
        unrolled<TO, 1>([&](int y, int) INLINED { write(y, x, column[y]); });
    });
}

// Squares of 2x2 output pixels that lie side by side, and the row of `Points` that the first one has.
struct Run {
    Index image, y, x, count, row;
};

// The output's squares, in order.
struct Squares {
    Index down, across, count;

    template <class T>
    explicit Squares(Images<T> out)
        : down(divide_up(out.height, 2)), across(divide_up(out.width, 2)), count(out.count * down * across) {}

    template <class Body>
    void each_run(Index first, Index number, Body body) const {
        Run run{first / across / down, first / across % down * 2, first % across * 2, 0, 0};
        for (; run.row < number; run.row += run.count, run.x = 0) {
            run.count = std::min(across - run.x / 2, number - run.row);
            body(run);
            if ((run.y += 2) == 2 * down) run.y = 0, ++run.image;
        }
    }
};

// Transformed squares: a matrix for each point, with a row for each square. They are a constant distance apart, which
// spares the transforms 16 addresses.
struct Points {
    static constexpr Index ROOM = 1 << 14, APART = ROOM + 5 * CACHE_LINE / 4, MOST_CHANNELS = 2048;
    float* data;
    Index stride;

    static Index stride_for(Index channels) { return round_up(channels, LANES) + (channels < 64 ? 0 : CACHE_LINE / 4); }

    // How many squares to transform before their products are taken.
    static Index batch_for(Index channels, Index filters, Index most) {
        require(std::max(channels, filters) <= MOST_CHANNELS, "the channels", "are too many");
        return std::min(most, ROOM / stride_for(std::max(channels, filters)) / TALLEST * TALLEST);
    }

    Points(const Scratch& memory, Team team, Index channels)
        : data(memory[team.member]), stride(stride_for(channels)) {}

    float* operator[](Index point) const { return data + point * APART; }
    INLINE static Span at(int y, int x) { return {(4 * y + x) * APART, LANES}; }
};

// Neighbouring patches share two of their four columns. `zeros` stands in for a row that is outside the image.
void inputs_to_points(Images<const float> x, Pair padding, const float* zeros, Run run, Points points) {
    const float* lines[4];
    for (Index row = 0, y = run.y - padding[0]; row < 4; ++row, ++y)
        lines[row] = x.holds(y, 0) ? x.pixel(run.image, y) : zeros;
    each_span(x.channels, [&](Span span) INLINED {
        auto column = [&](Index across) INLINED {
            if (across < 0 || across >= x.width) return Four{};
            Span place{span.at + across * x.channels, span.count};
            return input({place.load(lines[0]), place.load(lines[1]), place.load(lines[2]), place.load(lines[3])});
        };
        Index across = run.x - padding[1];
        Four first = column(across), second = column(across + 1);
        float* to = points.data + run.row * points.stride + span.at;
        for (Index left = run.count; left > 0; --left, to += points.stride) {
            across += 2;
            Four third = column(across), fourth = column(across + 1);
            unrolled<4, 1>([&](int y, int) INLINED {
                Four row = input({first[y], second[y], third[y], fourth[y]});
                unrolled<4, 1>([&](int x, int) INLINED { Points::at(y, x).store(to, row[x]); });
                first[y] = third[y], second[y] = fourth[y];
            });
        }
    });
}

// Calls body(span, values, with_pixel) for each vector of each square. with_pixel(y, x, use) skips what is off the
// edge.
template <class T, class Body>
INLINE void each_square(Images<T> out, Run run, Points points, Body body) {
    Index line = out.width * out.channels;
    bool tall = run.y + 1 < out.height;
    each_span(out.channels, [&](Span span) INLINED {
        T* corner = out.pixel(run.image, run.y, run.x);
        float* values = points.data + run.row * points.stride + span.at;
        for (Index across = run.x; across < run.x + 2 * run.count; across += 2) {
            body(span, values, [&](int y, int x, auto use) INLINED {
                if ((tall || !y) && (!x || across + 1 < out.width)) use(corner + y * line + x * out.channels);
            });
            corner += 2 * out.channels, values += points.stride;
        }
    });
}

void points_to_outputs(Points points, Run run, const float* bias, const float* residual, float floor,
                       Images<float> out) {
    each_square(out, run, points, [=](Span span, const float* values, auto with_pixel) INLINED {
        Floats shift = bias ? span.load(bias) : Floats{};
        auto read = [=](int y, int x) INLINED { return Points::at(y, x).load(values); };
        both_ways<4, 2>(shrink, read, [&](int y, int x, Floats value) INLINED {
            with_pixel(y, x, [&](float* pixel) INLINED {
                Floats sum = value + shift;
                span.store(pixel, at_least(residual ? sum + span.load(residual + (pixel - out.data)) : sum, floor));
            });
        });
    });
}

void slopes_to_points(Images<const float> d_out, Run run, Points points) {
    each_square(d_out, run, points, [=](Span span, float* values, auto with_pixel) INLINED {
        auto read = [&](int y, int x) INLINED {
            Floats value{};
            with_pixel(y, x, [&](const float* pixel) INLINED { value = span.load(pixel); });
            return value;
        };
        both_ways<2, 4>(grow, read, [=](int y, int x, Floats value) INLINED { Points::at(y, x).store(values, value); });
    });
}

template <class A>
auto transformed_filters(const A& array, Index depth, Index width) {
    auto points = rows_of(array, "the transformed filters", POINTS);
    require(points.width >= packed_size(depth, width), "the transformed filters", "are too short");
    return points;
}

// For each point, the matrix from input to output channels, in strips.
// `backward` gives the filters whose convolution is the input's gradient.
void winograd_filters(Strided<const float> w_, bool backward, Out points_, int threads) {
    auto w = images_of(w_, "the filters");
    require(w.height == 3 && w.width == 3, "the filters", "must be 3x3");
    Index depth = backward ? w.count : w.channels, width = backward ? w.channels : w.count;
    auto points = transformed_filters(points_, depth, width);
    threads = threads_for(POINTS * depth * width, threads);
    Scratch turned(threads, 9 * depth * LANES);
    in_team(threads, [&](Team team) {
        each_index(team.share(divide_up(width, LANES)), [=, own = turned[team.member]](Index vector) {
            Index first = vector * LANES, count = std::min(LANES, width - first);
            if (!backward) transpose(w.pixel(first), 9 * depth, count, 9 * depth, own, LANES);
            for (Index row = 0; row < depth; ++row) {
                auto read = [&](int y, int x) INLINED {
                    if (backward) return Span{first, count}.load(w.pixel(row, 2 - y, 2 - x));
                    return Span{0, count}.load(own + ((3 * y + x) * depth + row) * LANES);
                };
                both_ways<3, 4>(filter, read, [&](int y, int x, Floats value) INLINED {
                    Span{first % STRIP, LANES}.store(points[4 * y + x] + (first / STRIP * depth + row) * STRIP, value);
                });
            }
        });
    });
}

void winograd(Strided<const float> x_, In filters_, In bias_, Strided<const float> residual_, bool relu, Pair padding,
              Strided<float> out_, int threads) {
    auto x = images_of(x_, "x");
    auto out = images_of(out_, "out");
    auto residual = images_like(out, residual_, "the residual", true);
    auto filters = transformed_filters(filters_, x.channels, out.channels);
    Windows{{3, 3}, {1, 1}, padding}.check(x, out);
    const float* bias = numbers_of(bias_, "bias", out.channels, true);

    Squares squares(out);
    Index width = round_up(out.channels, LANES), most = Points::batch_for(x.channels, out.channels, 60);
    Scratch input_room(threads, POINTS * Points::APART), product_room(threads, POINTS * Points::APART);
    std::vector<float> zeros(x.width * x.channels);
    in_team(threads, [&](Team team) {
        Points inputs(input_room, team, x.channels), products(product_room, team, out.channels);
        Range own = team.share(squares.count);
        for (Index first = own.begin, count; first < own.end; first += count) {
            Index left = own.end - first;  // every batch reads all the filters, so none should be short
            count = std::min(left, round_up(divide_up(left, divide_up(left, most)), TALLEST));
            squares.each_run(first, count, [&](Run run) { inputs_to_points(x, padding, zeros.data(), run, inputs); });
            for (Index point = 0; point < POINTS; ++point) {
                auto rows = spaced_rows(inputs[point], inputs.stride, products[point], products.stride);
                multiply(count, rows, {x.channels}, {filters[point], width, STRIP, x.channels * STRIP}, {});
            }
            squares.each_run(first, count, [&](Run run) {
                points_to_outputs(products, run, bias, residual.data, floor_for(relu), out);
            });
        }
    });
}

void winograd_filter_grad(Strided<const float> x_, Strided<const float> d_out_, Pair padding, Strided<float> d_w_,
                          int threads) {
    auto x = images_of(x_, "x"), d_out = images_of(d_out_, "d_out");
    auto d_w = images_of(d_w_, "d_w");
    require(d_w.has_shape_of(Images<float>{nullptr, d_out.channels, x.channels, 3, 3}), "d_w", "has the wrong shape");
    Windows{{3, 3}, {1, 1}, padding}.check(x, d_out);

    Squares squares(d_out);
    Index width = round_up(x.channels, LANES), batch = Points::batch_for(x.channels, d_w.count, 72);
    Index line = POINTS * width + CACHE_LINE / 4;  // the sums for one filter
    Scratch input_room(threads, POINTS * Points::APART), slope_room(threads, POINTS * Points::APART);
    Partials partials(threads, d_w.count * line);
    std::vector<float> zeros(x.width * x.channels);
    in_team(threads, [&](Team team) {
        float* sums = partials.zeroed(team);
        Points inputs(input_room, team, x.channels), slopes(slope_room, team, d_w.count);
        for (auto [first, end] = team.share(squares.count); first < end; first += batch) {
            Index count = std::min(batch, end - first);
            squares.each_run(first, count, [&](Run run) {
                inputs_to_points(x, padding, zeros.data(), run, inputs);
                slopes_to_points(d_out, run, slopes);
            });
            for (Index point = 0; point < POINTS; ++point) {
                auto rows = spaced_rows(slopes[point], 1, sums + point * width, line);
                multiply(d_w.count, rows, {count, slopes.stride}, {inputs[point], width, inputs.stride, STRIP}, {true});
            }
        }
        auto [first, end] = team.share(d_w.count);
        const float* totals = partials.total(team, {first * line, end * line});
        for (Index index = first; index < end; ++index)
            each_span(x.channels, [&](Span span) INLINED {
                auto read = [&](int y, int x)
                                INLINED { return span.load(totals + index * line + (4 * y + x) * width); };
                both_ways<4, 3>(filter_back, read,
                                [&](int y, int x, Floats value) INLINED { span.store(d_w.pixel(index, y, x), value); });
            });
    });
}

const Export exports[] = {
    {"winograd_filters", winograd_filters},
    {"winograd", winograd},
    {"winograd_filter_grad", winograd_filter_grad},
};

}  // namespace oarlock::winograd
