// The kernels that others call without going through Python. Their callers check the sizes.
#pragma once

#include <string_view>
#include <vector>

#include "vector.h"

namespace oarlock::matrix {

struct Matrix {
    const float* data;
    Index row_stride, column_stride;

    const float* at(Index row, Index column) const { return data + row * row_stride + column * column_stride; }
};

void plain_product(Matrix a, Matrix b, float* out, Index height, Index depth, Index width, int threads,
                   const float* bias = nullptr, std::string_view epilogue = "none");

}  // namespace oarlock::matrix

namespace oarlock::adam {

void adam(std::vector<std::uintptr_t> addresses, std::vector<Index> sizes, double beta1, double beta2, double epsilon,
          bool epsilon_after_correction, int threads);

}  // namespace oarlock::adam
