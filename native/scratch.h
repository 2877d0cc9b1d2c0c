// Working memory for one call.
#pragma once

#include <memory>
#include <new>

#include "vector.h"

namespace oarlock {

constexpr Index PANEL = 2 * LANES;  // the columns that a recurrence's tile covers
constexpr Index CACHE_LINE = 64;

// Rows with room for whole panels, and a line more, so that they do not fall into the same cache sets.
class Scratch {
public:
    const Index stride;

    Scratch(Index rows, Index width, Index gap = CACHE_LINE / 4)
        : stride(round_up(width, PANEL) + gap), data(new (ALIGNMENT) float[rows * stride]) {}

    float* operator[](Index row) const { return data.get() + row * stride; }

private:
    static constexpr std::align_val_t ALIGNMENT{CACHE_LINE};
    struct Free {
        void operator()(float* memory) const { operator delete[](memory, ALIGNMENT); }
    };
    std::unique_ptr<float[], Free> data;
};

}  // namespace oarlock
