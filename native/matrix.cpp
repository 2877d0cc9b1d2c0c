// Products of small matrices with any strides, with a bias and an activation. The twin is in kernels/math/gemm.py.
#include "activation.h"
#include "direct.h"
#include "tiles.h"

namespace oarlock::matrix {

constexpr Index BLOCK_DEPTH = 256, BLOCK_SIZE = 48 << 10;  // a block of the right matrix stays in the second cache
constexpr Index BAND = 48;

// The columns of a transposed matrix may lie a power of two apart, and so share a few cache sets. Then they are copied.
Matrix band_of(Matrix a, Index height, Index depth, float* room) {
    if (a.row_stride != 1 || a.column_stride % 64) return a;
    for (Index k = 0; k < depth; ++k)
        each_span(height, [&](Span span) INLINED { span.store(room + k * BAND, span.load(a.at(0, k))); });
    return {room, 1, BAND};
}

struct Product {
    Matrix a, b;
    float* out;
    Index depth, width;
    const float* bias;
    bool relu, tanh;

    void run(Range rows, Range columns, float* block, float* band) const {
        if (rows.begin == rows.end || columns.begin >= columns.end) return;
        Index deep = divide_up(depth, divide_up(depth, BLOCK_DEPTH)), wide = BLOCK_SIZE / deep / STRIP * STRIP;
        for (Index column = columns.begin; column < columns.end; column += wide)
            for (Index k = 0; k < depth; k += deep) {
                Index length = std::min(deep, depth - k), count = std::min(wide, columns.end - column);
                Strips right = pack(b.at(k, column), length, count, b.row_stride, b.column_stride, block);
                Finish finish{k > 0, bias && k == 0 ? bias + column : nullptr, floor_for(relu && k + deep >= depth)};
                for (Index row = rows.begin; row < rows.end; row += BAND) {
                    Index height = std::min(BAND, rows.end - row);
                    Matrix left = band_of({a.at(row, k), a.row_stride, a.column_stride}, height, length, band);
                    auto next_row = spaced_rows(left.data, left.row_stride, out + row * width + column, width);
                    multiply(height, next_row, {length, left.column_stride}, right, finish);
                }
            }
        for (Index row = rows.begin; tanh && row < rows.end; ++row)
            each_span(columns.end - columns.begin, [values = out + row * width + columns.begin](Span span)
                                                       INLINED { span.store(values, exact_tanh(span.load(values))); });
    }
};

// A few rows times a tall weight. Each thread takes the weight's rows that it updates too, so they stay in its cache.
void share_depth(const Product& whole, Index height, int threads) {
    Index width = whole.width;
    Scratch blocks(threads, std::min(BLOCK_SIZE, packed_size(whole.depth, width))), bands(threads, BLOCK_DEPTH * BAND);
    Scratch parts(threads, height * width);
    in_team(threads, [&](Team team) {
        auto [first, end] = team.share(whole.depth);
        Product part{whole.a, whole.b, parts[team.member], end - first, width, team.member ? nullptr : whole.bias,
                     false,   false};
        part.a.data = whole.a.at(0, first), part.b.data = whole.b.at(first, 0);
        part.run({0, height}, {0, width}, blocks[team.member], bands[team.member]);
        team.wait();
        Range own = team.share(height * width, LANES);
        each_span(own.end - own.begin, [&](Span span) INLINED {
            Floats sum{};
            for (int member = 0; member < team.size; ++member) sum += span.load(parts[member] + own.begin);
            span.store(whole.out + own.begin, whole.tanh ? exact_tanh(sum) : at_least(sum, floor_for(whole.relu)));
        });
    });
}

template <class Maker>
void share_out(Index count, Index height, Index depth, Index width, int threads, Maker product_at) {
    threads = threads_for(count * height * depth * round_up(width, LANES) / LANES, threads);
    if (count == 1 && threads > 1 && depth >= 2 * height * threads && depth >= 64 * threads &&
        product_at(0).b.column_stride == 1)
        return share_depth(product_at(0), height, threads);
    Scratch blocks(threads, std::min(BLOCK_SIZE, packed_size(depth, width))),
        bands(threads, std::min(depth, BLOCK_DEPTH) * BAND);
    in_team(threads, [&](Team team) {
        Range matrices{0, count}, rows{0, height}, columns{0, width};
        if (count >= team.size) matrices = team.share(count);
        else if (height >= width) rows = team.share(height);
        else columns = team.share(width, LANES);
        for (auto [at, end] = matrices; at < end; ++at)
            product_at(at).run(rows, columns, blocks[team.member], bands[team.member]);
    });
}

// The last two axes, at a position among the others.
Matrix matrix_of(Strided<const float> array, Index position) {
    const float* data = array.data();
    Index last = array.ndim() - 1;
    for (Index axis = last - 2; axis >= 0; position /= array.shape(axis--))
        data += position % array.shape(axis) * array.stride(axis);
    return {data, array.stride(last - 1), array.shape(last) == 1 ? 1 : array.stride(last)};
}

void product(Strided<const float> a, Strided<const float> b, In bias, const char* epilogue_, Out out, int threads) {
    std::string_view epilogue = epilogue_;
    require(epilogue == "none" || epilogue == "relu" || epilogue == "tanh", "the epilogue",
            "must be none, relu or tanh");
    require(a.is_valid() && b.is_valid() && out.is_valid() && a.size() && b.size(), "a, b and out",
            "must not be empty");
    require(a.ndim() >= 2 && b.ndim() == a.ndim() && out.ndim() == a.ndim(), "a, b and out", "must have as many axes");
    Index last = a.ndim() - 1, height = a.shape(last - 1), depth = a.shape(last), width = b.shape(last), count = 1;
    for (Index axis = 0; axis < last - 1; count *= a.shape(axis++))
        require(b.shape(axis) == a.shape(axis) && out.shape(axis) == a.shape(axis), "the batches", "must match");
    require(Index(b.shape(last - 1)) == depth, "b", "must have a row for each column of a");
    require(Index(out.shape(last - 1)) == height && Index(out.shape(last)) == width, "out", "has the wrong shape");
    require(depth == 1 || a.stride(last) != 0, "a", "must not repeat a column");
    const float* biases = numbers_of(bias, "bias", width, true);

    share_out(count, height, depth, width, threads, [&](Index at) {
        float* result = out.data() + at * height * width;
        return Product{matrix_of(a, at),   matrix_of(b, at),  result, depth, width, biases,
                       epilogue == "relu", epilogue == "tanh"};
    });
}

void plain_product(Matrix a, Matrix b, float* out, Index height, Index depth, Index width, int threads,
                   const float* bias, std::string_view epilogue) {
    share_out(1, height, depth, width, threads,
              [&](Index) { return Product{a, b, out, depth, width, bias, epilogue == "relu", epilogue == "tanh"}; });
}

const Export exports[] = {{"product", product}};

}  // namespace oarlock::matrix
