// Activations.
#pragma once

#include <string_view>

#include "binding.h"

namespace oarlock {

// Unlike a recurrence's, it keeps its digits near zero.
INLINE Floats exact_tanh(Floats x) {
    Floats size = x < 0.f ? -x : x, square = x * x;
    Floats far = 1.f - 2.f / (1.f + exp_in_range(clamp(size * 2.f, 0.f, 40.f)));
    Floats series = ((square * (-1382.f / 155925) + 62.f / 2835) * square - 17.f / 315) * square + 2.f / 15;
    return size < 0.35f ? x + x * square * (series * square - 1.f / 3) : x < 0.f ? -far : far;
}

// With the formulas of Paddle's recurrences.
class Activation {
public:
    explicit Activation(std::string_view name)
        : kind(name == "sigmoid" ? SIGMOID
               : name == "tanh"  ? TANH
               : name == "relu"  ? RELU
                                 : IDENTITY) {
        require(kind != IDENTITY || name == "identity", "an activation", "must be sigmoid, tanh, relu or identity");
    }

    INLINE Floats operator()(Floats x) const {
        if (kind == SIGMOID) return 1.f / (1.f + exp_in_range(-clamp(x, -40.f, 13.f)));
        if (kind == TANH) return 2.f / (1.f + exp_in_range(clamp(x * -2.f, -40.f, 40.f))) - 1.f;
        return kind == RELU ? (x < 0.f ? Floats{} : x) : x;
    }

    // The gradient of the input, from the output and its gradient.
    INLINE Floats back(Floats y, Floats d_y) const {
        if (kind == SIGMOID) return d_y * y * (1.f - y);
        if (kind == TANH) return d_y * (1.f - y * y);
        return kind == RELU ? (y <= 0.f ? Floats{} : d_y) : d_y;
    }

private:
    enum Kind { SIGMOID, TANH, RELU, IDENTITY } kind;
};

}  // namespace oarlock
