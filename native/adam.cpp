// Adam's step for all of a model's parameters in one call. The twin is in kernels/optim/adam.py.
#include <cmath>

#include "binding.h"
#include "direct.h"
#include "threads.h"

namespace oarlock::adam {

constexpr Index SMALLEST_SHARED = 4096;

enum Role { PARAM, GRAD, MEAN, SQUARE, RATE, POWER1, POWER2, ROLES };

// `addresses` has all the parameters, then all the gradients, and so on.
void adam(std::vector<std::uintptr_t> addresses, std::vector<Index> sizes, double beta1, double beta2, double epsilon,
          bool epsilon_after_correction, int threads) {
    Index count = sizes.size(), total = 0;
    require(Index(addresses.size()) == ROLES * count, "addresses", "must have seven for each parameter");
    auto numbers = [&](Role role, Index at) { return reinterpret_cast<float*>(addresses[role * count + at]); };
    std::vector<float> rates(count), floors(count);
    for (Index at = 0; at < count; total += sizes[at++]) {
        double correction = std::sqrt(1. - *numbers(POWER2, at));
        rates[at] = float(*numbers(RATE, at) * correction / (1. - *numbers(POWER1, at)));
        floors[at] = float(epsilon_after_correction ? epsilon * correction : epsilon);
        *numbers(POWER1, at) *= float(beta1), *numbers(POWER2, at) *= float(beta2);
    }
    in_team(threads_for(2 * total, threads), [&](Team team) {
        for (Index at = 0; at < count; ++at) {
            // A thread takes the rows whose gradient it has just computed, which are still in its cache.
            Range whole{0, at % team.size == team.member ? sizes[at] : 0};
            auto [first, last] = sizes[at] < SMALLEST_SHARED ? whole : team.share(sizes[at], CACHE_LINE / 4);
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

using Tensor = View<float, false>;

// Whether both fill their memory in the same order, with no gaps and no repeats.
bool lie_alike(const Tensor& a, const Tensor& b) {
    if (a.ndim() != b.ndim() || !std::equal(a.sizes, a.sizes + a.axes, b.sizes)) return false;
    for (std::size_t axis = 0; a.size() && axis < a.axes; ++axis) {
        Index inside = 1;
        for (std::size_t other = 0; other < a.axes; ++other)
            if (a.stride(other) < a.stride(axis)) inside *= a.sizes[other];
        if (a.sizes[axis] > 1 && (a.stride(axis) != inside || b.stride(axis) != inside)) return false;
        for (std::size_t other = 0; other < axis; ++other)
            if (a.sizes[axis] > 1 && a.sizes[other] > 1 && a.stride(other) == inside) return false;
    }
    return true;
}

// Takes a list of tensors for each role. It does nothing, and returns false, unless they all suit.
bool checked_adam(nb::tuple columns, double beta1, double beta2, double epsilon, bool corrects_epsilon, int threads) {
    require(columns.size() == ROLES, "the columns", "must be seven");
    nb::list lists[ROLES];  // copies, which keep the tensors alive while other threads run
    for (int role = 0; role < ROLES; ++role) lists[role].extend(columns[role]);
    std::size_t count = lists[PARAM].size();
    std::vector<std::uintptr_t> addresses(ROLES * count);
    std::vector<Index> sizes(count);
    for (auto& list : lists) require(list.size() == count, "the columns", "must be equally long");
    for (std::size_t at = 0; at < count; ++at) {
        nb::detail::make_caster<Tensor> row[ROLES];
        for (int role = 0; role < ROLES; ++role) {
            const Tensor& tensor = row[role].value;
            if (!row[role].from_python(lists[role][at], 0, nullptr) || !tensor.is_valid()) return false;
            if (role >= RATE ? tensor.size() != 1 : !lie_alike(row[PARAM].value, tensor)) return false;
            addresses[role * count + at] = std::uintptr_t(tensor.data());
        }
        sizes[at] = row[PARAM].value.size();
    }
    nb::gil_scoped_release released;
    adam(addresses, sizes, beta1, beta2, epsilon, corrects_epsilon, threads);
    return true;
}

const bool exported = (Export::all().push_back([](nb::module_& module) { module.def("adam", checked_adam); }), true);

}  // namespace oarlock::adam
