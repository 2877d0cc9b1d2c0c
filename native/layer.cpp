// A fully connected layer, and its gradient, in one call each. The twins are in ops/fused/dense.py.
#include "activation.h"
#include "column_sums.h"
#include "direct.h"

namespace oarlock::layer {

void check(Index rows, Index depth, Index width, std::string_view epilogue) {
    require(rows && depth && width, "x and the weight", "must not be empty");
    require(epilogue == "none" || epilogue == "relu" || epilogue == "tanh", "the epilogue",
            "must be none, relu or tanh");
}

void layer(In x_, In weight_, In bias, const char* epilogue, Out out_, int threads) {
    auto x = rows_of(x_, "x"), weight = rows_of(weight_, "weight", x.width);
    auto out = rows_of(out_, "out", x.count, weight.width);
    check(x.count, x.width, out.width, epilogue);
    matrix::plain_product({x.data, x.width, 1}, {weight.data, out.width, 1}, out.data, x.count, x.width, out.width,
                          threads, numbers_of(bias, "bias", out.width), epilogue);
}

// A gradient that is None is not wanted.
void layer_grad(In x_, In weight_, In out_, In d_out_, const char* epilogue, Out d_x_, Out d_weight_, Out d_bias_,
                int threads) {
    auto x = rows_of(x_, "x"), weight = rows_of(weight_, "weight", x.width);
    Index rows = x.count, depth = x.width, width = weight.width;
    check(rows, depth, width, epilogue);
    auto out = rows_of(out_, "out", rows, width), d_out = rows_of(d_out_, "d_out", rows, width);
    auto d_x = optional_rows_of(d_x_, "d_x", rows, depth);
    auto d_weight = optional_rows_of(d_weight_, "d_weight", depth, width);
    float* d_bias = numbers_of(d_bias_, "d_bias", width, true);

    bool plain = std::string_view(epilogue) == "none";
    Activation activation(plain ? "identity" : epilogue);
    Scratch room(1, plain ? 0 : rows * width);
    Rows<float> slopes{room[0], rows, width};
    int members = threads_for(rows * width, threads);
    ColumnSums<1> sums(width, members);
    in_team(members, [&](Team team) {
        sums.add(rows, team, [=](Index row, Span span) INLINED {
            Floats slope = span.load(d_out[row]);
            if (!plain) span.store(slopes[row], slope = activation.back(span.load(out[row]), slope));
            return std::array{slope};
        });
    });
    for (Index at = 0; d_bias && at < width; ++at) d_bias[at] = float(sums(0, at));
    matrix::Matrix before{plain ? d_out.data : slopes.data, width, 1};
    if (d_x) matrix::plain_product(before, {weight.data, 1, width}, d_x.data, rows, width, depth, threads);
    if (d_weight) matrix::plain_product({x.data, 1, depth}, before, d_weight.data, depth, rows, width, threads);
}

const Export exports[] = {{"layer", layer}, {"layer_grad", layer_grad}};

}  // namespace oarlock::layer
