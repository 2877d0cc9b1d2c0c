// The mean of a few losses, and its gradient. The twins are in ops/math/reduction.py.
#include <algorithm>
#include <numeric>

#include "binding.h"

namespace oarlock::mean {

void mean(In x, Out out, int) {
    require(x.is_valid(), "x", "must be given");
    *numbers_of(out, "out", 1) = float(std::accumulate(x.data(), x.data() + x.size(), 0.) / x.size());
}

void mean_grad(In d_out, Out d_x, int) {
    require(d_x.is_valid(), "d_x", "must be given");
    std::fill_n(d_x.data(), d_x.size(), *numbers_of(d_out, "d_out", 1) / d_x.size());
}

const Export exports[] = {{"mean", mean}, {"mean_grad", mean_grad}};

}  // namespace oarlock::mean
