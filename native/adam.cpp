// Adam's step for all of a model's parameters in one call. The twin is in kernels/adam.py.
// It takes addresses, which that file has checked, because wrapping each tensor would cost more than updating a small
// one.
#include <nanobind/stl/vector.h>

#include <cmath>

#include "binding.h"
#include "replayed.h"
#include "threads.h"

namespace oarlock::adam {

enum Role { PARAM, GRAD, MEAN, SQUARE, RATE, POWER1, POWER2, ROLES };

// `addresses` has all the parameters, then all the gradients, and so on.
void adam(std::vector<std::uintptr_t> addresses, std::vector<Index> sizes, double beta1, double beta2, double epsilon,
          bool epsilon_after_correction, int threads) {
    Index count = sizes.size(), total = 0;
    require(Index(addresses.size()) == ROLES * count, "addresses", "must have seven for each parameter");
    auto numbers = [&](Role role, Index at) { return reinterpret_cast<float*>(addresses[role * count + at]); };
    std::vector<float> rates(count), floors(count);
    for (Index at = 0; at < count; total += round_up(sizes[at++], LANES)) {
        double correction = std::sqrt(1. - *numbers(POWER2, at));
        rates[at] = float(*numbers(RATE, at) * correction / (1. - *numbers(POWER1, at)));
        floors[at] = float(epsilon_after_correction ? epsilon * correction : epsilon);
        *numbers(POWER1, at) *= float(beta1), *numbers(POWER2, at) *= float(beta2);
    }
    in_team(threads_for(2 * total, threads), [&](Team team) {
        Range own = team.share(total, LANES);
        for (Index at = 0, start = 0; at < count; start += round_up(sizes[at++], LANES)) {
            Index first = std::max<Index>(own.begin - start, 0), last = std::min(own.end - start, sizes[at]);
            if (first >= last) continue;
            float *param = numbers(PARAM, at) + first, *grad = numbers(GRAD, at) + first;
            float *means = numbers(MEAN, at) + first, *squares = numbers(SQUARE, at) + first;
            float rate = rates[at], floor = floors[at], new1 = float(1 - beta1), new2 = float(1 - beta2),
                  old2 = float(beta2);
            each_span(last - first, [=](Span span) INLINED {
                Floats slope = span.load(grad), mean = span.load(means);
                mean += (slope - mean) * new1;
                Floats square = span.load(squares) * old2 + slope * slope * new2;
                span.store(means, mean), span.store(squares, square);
                span.store(param, span.load(param) - rate * mean / (square_root(square) + floor));
            });
        }
    });
}

const Export exports[] = {{"adam", adam}};

}  // namespace oarlock::adam
