// Dropout with no fixed seed. Each draw is a hash of its position and of a key, so threads share no generator.
#include "binding.h"
#include "threads.h"

namespace oarlock::dropout {

using Bits = std::uint32_t __attribute__((vector_size(VECTOR_BYTES)));

// The finalizer of MurmurHash3.
INLINE Bits mixed(Bits x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

// Each factor is `scale` with probability `kept`, or else 0, and out = x * factors.
void dropout(In x_, double kept, float scale, std::uint64_t key, Out out_, Out factors_, int threads) {
    require(x_.is_valid() && x_.size() <= UINT32_MAX && kept >= 0 && kept <= 1, "x or the probability",
            "is out of range");
    Index count = x_.size();
    float *out = numbers_of(out_, "out", count), *factors = numbers_of(factors_, "factors", count);
    Bits lanes;
    for (int lane = 0; lane < LANES; ++lane) lanes[lane] = lane + std::uint32_t(key);
    in_team(threads_for(count, threads), [&](Team team) {
        Range own = team.share(count, LANES);
        each_span(own.end - own.begin, [=, x = x_.data(), limit = std::int32_t(kept * (1 << 30))](Span part) INLINED {
            Span span{own.begin + part.at, part.count};
            Bits draw = mixed(mixed(lanes + std::uint32_t(span.at)) ^ std::uint32_t(key >> 32));
            Floats factor = (Ints)(draw >> 2) < limit ? splat(scale) : Floats{};
            span.store(factors, factor), span.store(out, span.load(x) * factor);
        });
    });
}

const Export exports[] = {{"dropout", dropout}};

}  // namespace oarlock::dropout
