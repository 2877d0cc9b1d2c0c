// Threads, from the OpenMP pool that torch uses. Each call says how many, because OpenMP's setting is per thread.
#pragma once

#include <algorithm>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "scratch.h"

namespace oarlock {

// A vanishing gradient passes through the denormal numbers, on which x86 processors are many times slower.
class FlushDenormals {
#ifdef __SSE__
    unsigned saved = _mm_getcsr();

public:
    FlushDenormals() { _mm_setcsr(saved | _MM_FLUSH_ZERO_ON); }
    ~FlushDenormals() { _mm_setcsr(saved); }
#endif
};

struct Range {
    Index begin, end;
};

// The body is a copy, so the compiler knows that no store changes what it holds.
template <class Body>
INLINE void each_index(Range range, Body body) {
    for (Index index = range.begin; index < range.end; ++index) body(index);
}

// One thread's place among those that run a piece of work together.
struct Team {
    int member = 0, size = 1;

    Range share(Index count) const { return {count * member / size, count * (member + 1) / size}; }

    // The same, cut only at multiples of `unit`.
    Range share(Index count, Index unit) const {
        auto [begin, end] = share(divide_up(count, unit));
        return {std::min(begin * unit, count), std::min(end * unit, count)};
    }

    void wait() const {
#ifdef _OPENMP
        if (size > 1) {
#pragma omp barrier
        }
#endif
    }
};

// Calls body(team) on up to `threads` threads. It must not throw, so check and allocate first.
template <class Body>
void in_team([[maybe_unused]] int threads, Body body) {
    auto run = [&](Team team) {
        [[maybe_unused]] FlushDenormals flushing;
        body(team);
    };
#ifdef _OPENMP
    // One thread stays clear of OpenMP, whose pool does not survive a fork.
    if (threads > 1) {
#pragma omp parallel num_threads(threads)
        run(Team{omp_get_thread_num(), omp_get_num_threads()});
        return;
    }
#endif
    run(Team{});
}

// Waking threads costs more than they save on fewer operations than this.
constexpr Index LEAST_SHARED_WORK = 1 << 16;

inline int threads_for(Index work, int threads) {
    return int(std::clamp<Index>(2 * work / LEAST_SHARED_WORK, 1, threads));
}

// Calls body(index) for each index below `count`. `work` is roughly the number of operations in all.
template <class Body>
void parallel_for(Index count, Index work, int threads, Body body) {
    in_team(work < LEAST_SHARED_WORK || count < 2 ? 1 : threads,
            [&](Team team) { each_index(team.share(count), body); });
}

// Sums to which each member of a team adds its own part.
class Partials {
public:
    Partials(int threads, Index size) : size(size), sums(threads, size) {}

    float* zeroed(Team team) const { return std::fill_n(sums[team.member], size, 0.f) - size; }

    // Waits for the others, and gives the sums, of which those in `range` are complete. Ranges must not overlap.
    const float* total(Team team, Range range) const {
        team.wait();
        for (int member = 1; member < team.size; ++member)
            each_span(range.end - range.begin, [&](Span span) INLINED {
                span.add(sums[0] + range.begin, span.load(sums[member] + range.begin));
            });
        return sums[0];
    }

private:
    Index size;
    Scratch sums;
};

}  // namespace oarlock
