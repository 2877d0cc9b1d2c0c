// The activations of a recurrence, with Paddle's formulas.
#pragma once

#include <string_view>

#include "binding.h"

namespace oarlock {

class Activation {
public:
    explicit Activation(std::string_view name)
        : kind(name == "sigmoid" ? SIGMOID : name == "tanh" ? TANH : name == "relu" ? RELU : IDENTITY) {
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
        return kind == RELU ? (y > 0.f ? d_y : Floats{}) : d_y;
    }

private:
    enum Kind { SIGMOID, TANH, RELU, IDENTITY } kind;
};

}  // namespace oarlock
