// Threads, from the OpenMP pool that torch uses. Each call says how many, because OpenMP's setting is per thread.
#pragma once

#include <algorithm>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "vector.h"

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

// One thread's place among those that run a piece of work together.
struct Team {
    int member = 0, size = 1;

    Range share(Index count) const { return {count * member / size, count * (member + 1) / size}; }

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

// Calls body(index) for each index below `count`. `work` is roughly the number of operations in all.
template <class Body>
void parallel_for(Index count, Index work, int threads, Body body) {
    in_team(work < LEAST_SHARED_WORK || count < 2 ? 1 : threads, [&](Team team) {
        for (auto [index, end] = team.share(count); index < end; ++index) body(index);
    });
}

}  // namespace oarlock
