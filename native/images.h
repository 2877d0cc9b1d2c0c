// Images and filters, whose axes are N, C, H, W and whose channels come last in memory.
#pragma once

#include <array>

#include "binding.h"

namespace oarlock {

using Pair = std::array<Index, 2>;  // down and across

template <class T>
struct Images {
    T* data;
    Index count, channels, height, width;

    T* pixel(Index image, Index y = 0, Index x = 0) const {
        return data + ((image * height + y) * width + x) * channels;
    }
    bool holds(Index y, Index x) const { return y >= 0 && y < height && x >= 0 && x < width; }
    Index area() const { return height * width; }
    Rows<T> pixels() const { return {data, count * area(), channels}; }
    explicit operator bool() const { return data != nullptr; }

    template <class Other>
    bool has_shape_of(const Images<Other>& other) const {
        return count == other.count && channels == other.channels && height == other.height && width == other.width;
    }
};

// A matrix counts as images of one pixel.
template <class A>
Images<typename A::Scalar> images_of(const A& array, const char* name) {
    require(array.is_valid() && (array.ndim() == 4 || array.ndim() == 2) && array.size() > 0, name, "must be images");
    Index stride = 1;
    for (std::size_t axis : {1, 3, 2, 0}) {
        if (axis >= array.ndim()) continue;
        require(array.shape(axis) == 1 || array.stride(axis) == stride, name, "must be channels-last");
        stride *= array.shape(axis);
    }
    auto size = [&](std::size_t axis) { return axis < array.ndim() ? Index(array.shape(axis)) : 1; };
    return {array.data(), size(0), size(1), size(2), size(3)};
}

// Images with the shape of `model`. Where None is allowed, it gives images that test false.
template <class A, class T>
Images<typename A::Scalar> images_like(Images<T> model, const A& array, const char* name, bool optional = false) {
    if (optional && !array.is_valid()) return {};
    auto images = images_of(array, name);
    require(images.has_shape_of(model), name, "has the wrong shape");
    return images;
}

// How a window moves over padded images.
struct Windows {
    Pair size, stride, padding;

    template <class T, class U>
    void check(Images<T> x, Images<U> out) const {
        Pair sizes{x.height, x.width}, counts{out.height, out.width};
        require(x.count == out.count, "the output", "must have as many images as the input");
        for (int axis : {0, 1}) {
            require(size[axis] > 0 && stride[axis] > 0 && padding[axis] >= 0, "a window",
                    "must have a size and a stride");
            Index room = sizes[axis] + 2 * padding[axis] - size[axis];
            require(room >= 0 && counts[axis] == room / stride[axis] + 1, "the output", "has the wrong size");
        }
    }
};

}  // namespace oarlock
