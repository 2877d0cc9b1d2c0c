// A kernel's view of a tensor or a NumPy array. A tensor describes itself through DLPack's table of C functions, which
// needs no link to PyTorch and is many times quicker than wrapping it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "vector.h"

namespace oarlock {

namespace nb = nanobind;

// Memory on the CPU, or nothing for None. It is valid for the length of the call.
template <class T, bool CONTIGUOUS>
struct View {
    using Scalar = T;
    T* start = nullptr;
    const Index *sizes = nullptr, *strides = nullptr;
    std::size_t axes = 0, count = 0;
    bool given = false;

    bool is_valid() const { return given; }
    T* data() const { return start; }
    std::size_t ndim() const { return axes; }
    std::size_t size() const { return count; }
    std::size_t shape(std::size_t axis) const { return sizes[axis]; }
    Index stride(std::size_t axis) const { return strides[axis]; }

    static View of(void* start, std::size_t axes, const Index* sizes, const Index* strides) {
        std::size_t count = 1;
        for (std::size_t axis = 0; axis < axes; ++axis) count *= sizes[axis];
        return {static_cast<T*>(start), sizes, strides, axes, count, true};
    }

    bool is_contiguous() const {
        Index expected = 1;
        for (std::size_t axis = axes; count && axis--; expected *= sizes[axis])
            if (sizes[axis] > 1 && strides[axis] != expected) return false;
        return true;
    }
};

// The start of DLPack 1's exchange table.
struct Exchange {
    std::uint32_t major, minor;
    void *earlier, *allocate, *export_managed, *import_managed;
    int (*describe)(void* object, nb::dlpack::dltensor* out);

    // Null for a type that has none. The GIL guards the one that is remembered.
    static const Exchange* of(PyTypeObject* type) {
        static PyTypeObject* known = nullptr;
        static const Exchange* table = nullptr;
        if (type == known) return table;
        nb::object capsule = nb::getattr(nb::handle(type), "__dlpack_c_exchange_api__", nb::none());
        if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
        auto* found = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
        if (found->major != 1 || !found->describe) return nullptr;
        Py_INCREF(known = type);
        return table = found;
    }
};

}  // namespace oarlock

// Nothing is converted to another dtype, and only an input is ever copied, so results cannot go astray.
template <class T, bool CONTIGUOUS>
struct nanobind::detail::type_caster<oarlock::View<T, CONTIGUOUS>> {
    using Viewed = oarlock::View<T, CONTIGUOUS>;
    NB_TYPE_CASTER(Viewed, const_name("array"))

    bool from_python(handle source, std::uint8_t, cleanup_list*) noexcept {
        if (source.is_none()) return true;
        if (!describe(source)) return false;
        if (!CONTIGUOUS || value.is_contiguous()) return true;
        if (!std::is_const_v<T>) return false;
        copy = steal(PyObject_CallMethod(source.ptr(), "contiguous", nullptr));
        if (!copy.is_valid()) PyErr_Clear();
        return copy.is_valid() && describe(copy);
    }

private:
    object copy;
    ndarray<T, device::cpu> array;

    bool describe(handle source) {
        static_assert(std::is_same_v<oarlock::Index, std::int64_t>);
        auto* exchange = PyObject_CheckBuffer(source.ptr()) ? nullptr : oarlock::Exchange::of(Py_TYPE(source.ptr()));
        if (!exchange) {
            if (!try_cast(source, array, false)) return false;
            value = Viewed::of((void*)array.data(), array.ndim(), array.shape_ptr(), array.stride_ptr());
            return true;
        }
        dlpack::dltensor tensor;
        if (exchange->describe(source.ptr(), &tensor) != 0) return PyErr_Clear(), false;
        if (tensor.device.device_type != device::cpu::value ||
            tensor.dtype != nanobind::dtype<std::remove_const_t<T>>())
            return false;
        value =
            Viewed::of(static_cast<char*>(tensor.data) + tensor.byte_offset, tensor.ndim, tensor.shape, tensor.strides);
        return (tensor.strides || !tensor.ndim) && (tensor.data || !value.size());
    }
};
