// How a kernel meets Python: arrays that it checks before it touches them, and `Export`, which adds it to the module.
#pragma once

#include <nanobind/stl/array.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "arrays.h"

namespace oarlock {

// A contiguous tensor or array, or None.
template <class T>
using Array = const View<T, true>&;
using In = Array<const float>;
using Out = Array<float>;

// The same with any strides.
template <class T>
using Strided = const View<T, false>&;

// Raises ValueError.
inline void require(bool condition, const char* name, const char* problem) {
    if (!condition) throw std::invalid_argument(std::string(name) + " " + problem);
}

template <class T>
struct Rows {
    T* data;
    Index count, width;

    T* operator[](Index row) const { return data + row * width; }
    explicit operator bool() const { return data != nullptr; }
};

constexpr Index ANY = -1;

// A matrix of this shape.
template <class A>
Rows<typename A::Scalar> rows_of(const A& array, const char* name, Index count = ANY, Index width = ANY) {
    require(array.is_valid() && array.ndim() == 2, name, "must be a matrix");
    Rows<typename A::Scalar> rows{array.data(), Index(array.shape(0)), Index(array.shape(1))};
    require(count == ANY || rows.count == count, name, "has the wrong number of rows");
    require(width == ANY || rows.width == width, name, "has the wrong number of columns");
    return rows;
}

// The same, or rows that test false for None.
template <class A>
Rows<typename A::Scalar> optional_rows_of(const A& array, const char* name, Index count, Index width) {
    return array.is_valid() ? rows_of(array, name, count, width) : Rows<typename A::Scalar>{nullptr, 0, 0};
}

// Exactly `count` numbers, or null for None where that is allowed.
template <class A>
typename A::Scalar* numbers_of(const A& array, const char* name, Index count, bool optional = false) {
    if (optional && !array.is_valid()) return nullptr;
    require(array.is_valid() && Index(array.size()) == count, name, "has the wrong size");
    return array.data();
}

// Offsets that divide exactly `rows` rows.
struct Sequences {
    const Index* offsets;
    Index count;

    Sequences(Array<const Index> array, Index rows) {
        require(array.is_valid() && array.ndim() == 1 && array.size() > 0, "offsets", "must be a list");
        offsets = array.data(), count = Index(array.size()) - 1;
        require(offsets[0] == 0 && offsets[count] == rows, "offsets", "must run from 0 to the number of rows");
        for (Index at = 0; at < count; ++at) require(offsets[at] <= offsets[at + 1], "offsets", "must not decrease");
    }

    Index begin(Index sequence) const { return offsets[sequence]; }
    Index end(Index sequence) const { return offsets[sequence + 1]; }
    Index length(Index sequence) const { return end(sequence) - begin(sequence); }
};

// A static Export makes a function callable from Python, where it runs without the GIL.
class Export {
public:
    template <class Result, class... Parameters>
    Export(const char* name, Result (*function)(Parameters...)) {
        all().push_back([=](nb::module_& module) {
            module.def(name, function, strict<Parameters>()..., nb::call_guard<nb::gil_scoped_release>());
        });
    }

    static std::vector<std::function<void(nb::module_&)>>& all() {
        static std::vector<std::function<void(nb::module_&)>> exports;
        return exports;
    }

private:
    template <class Parameter>
    static auto strict() {
        if constexpr (std::is_reference_v<Parameter>) return nb::arg().noconvert().none();
        else return nb::arg();
    }
};

}  // namespace oarlock
