// Runs a whole small program in one call: a list of strided loops over float buffers. kernels/replay/assembler.py writes it.
#include <cmath>

#include "activation.h"
#include "direct.h"
#include "threads.h"

namespace oarlock::replay {

constexpr int AXES = 3;

enum Operation : Index {
    COPY,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MULTIPLY_ADD,
    MAXIMUM,
    MINIMUM,
    ZERO_UP_TO,
    IF_EQUAL,
    EXP,
    LOG,
    SQRT,
    TANH,
    EXPECT_LESS,
    EXPECT_AT_MOST,
    PRODUCT,
    ADAM,
    ADAM_NUMBERS,
    OPERATIONS
};

struct Operand {
    Index buffer, offset, strides[AXES];
};

// out = operation(a, b, c) at each position, the last axis innermost. With `a` as `out` and a stride of 0, it reduces.
struct Instruction {
    Index operation, sizes[AXES];
    Operand out, a, b, c;
};

// Python's buffers, held for the call. They take a fifth of the time that nanobind's arrays do.
class Buffers {
    std::vector<Py_buffer> views;

public:
    explicit Buffers(size_t count) { views.reserve(count); }
    Buffers(const Buffers&) = delete;
    ~Buffers() {
        for (auto& view : views) PyBuffer_Release(&view);
    }

    void add(nb::handle array) {
        Py_buffer view;
        if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
        views.push_back(view);
    }

    bool are_aligned() const {
        return std::all_of(views.begin(), views.end(), [](auto& view) { return uintptr_t(view.buf) % 4 == 0; });
    }

    void check(const Operand& operand, const Index* sizes, bool is_written) const {
        constexpr Index LIMIT = 1 << 28;  // nothing below overflows
        require(size_t(operand.buffer) < views.size(), "an operand", "names no buffer");
        require(operand.offset >= 0 && operand.offset < LIMIT, "an operand", "starts outside its buffer");
        Index last = operand.offset;
        for (int axis = 0; axis < AXES; ++axis) {
            Index size = sizes[axis], stride = operand.strides[axis];
            require(size > 0 && size < LIMIT && stride >= 0 && stride < LIMIT, "an operand", "has a wrong axis");
            last += (size - 1) * stride;
        }
        require(last < views[operand.buffer].len / 4, "an operand", "ends outside its buffer");
        require(!(is_written && views[operand.buffer].readonly), "a result", "goes to a read-only buffer");
    }

    float* row(const Operand& operand, Index i, Index j) const {
        auto* start = static_cast<float*>(views[operand.buffer].buf);
        return start + operand.offset + i * operand.strides[0] + j * operand.strides[1];
    }
};

template <bool TAKES_VECTORS, class Function>
void apply(const Instruction& now, const Buffers& buffers, Function function) {
    Index width = now.sizes[2], to = now.out.strides[2];
    Index da = now.a.strides[2], db = now.b.strides[2], dc = now.c.strides[2];
    [[maybe_unused]] Index whole = to == 1 && std::max({da, db, dc}) <= 1 ? width - width % LANES : 0;
    for (Index i = 0; i < now.sizes[0]; ++i)
        for (Index j = 0; j < now.sizes[1]; ++j) {
            float* out = buffers.row(now.out, i, j);
            const float *a = buffers.row(now.a, i, j), *b = buffers.row(now.b, i, j), *c = buffers.row(now.c, i, j);
            Index at = 0;
            if constexpr (TAKES_VECTORS)
                for (; at < whole; at += LANES) {
                    Span span{at, LANES};
                    auto load = [=](const float* x, Index stride) INLINED { return stride ? span.load(x) : splat(*x); };
                    span.store(out, function(load(a, da), load(b, db), load(c, dc)));
                }
            for (; at < width; ++at) out[at * to] = function(a[at * da], b[at * db], c[at * dc]);
        }
}

INLINE Floats tanh_of(Floats x) { return exact_tanh(x); }
INLINE float tanh_of(float x) { return exact_tanh(splat(x))[0]; }

// The axes are the height, the depth and the width.
void multiply(const Instruction& now, const Buffers& buffers, int threads) {
    auto [height, depth, width] = now.sizes;
    matrix::Matrix a{buffers.row(now.a, 0, 0), now.a.strides[0], now.a.strides[1]};
    matrix::Matrix b{buffers.row(now.b, 0, 0), now.b.strides[1], now.b.strides[2]};
    matrix::plain_product(a, b, buffers.row(now.out, 0, 0), height, depth, width, threads);
}

// Each parameter has two instructions: its four tensors, then its rate, its powers and the four shared settings.
const Instruction* step_adam(const Instruction* first, const Instruction* end, const Buffers& buffers, int threads) {
    const float* settings = buffers.row(first[1].c, 0, 0);
    std::vector<Index> sizes;
    auto* last = first;
    for (; last != end && last->operation == ADAM && buffers.row(last[1].c, 0, 0) == settings; last += 2)
        sizes.push_back(last->sizes[2]);
    std::vector<std::uintptr_t> addresses;
    auto add_all = [&](int which, Operand Instruction::* role) {
        for (auto* pair = first; pair != last; pair += 2)
            addresses.push_back(std::uintptr_t(buffers.row(pair[which].*role, 0, 0)));
    };
    for (auto role : {&Instruction::out, &Instruction::a, &Instruction::b, &Instruction::c}) add_all(0, role);
    for (auto role : {&Instruction::a, &Instruction::out, &Instruction::b}) add_all(1, role);
    adam::adam(addresses, sizes, settings[0], settings[1], settings[2], settings[3] != 0, threads);
    return last;
}

// False if an expectation fails.
bool execute(const Instruction& now, const Buffers& buffers, int threads) {
#define ON_VECTORS(formula) \
    apply<true>(now, buffers, [](auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto c) INLINED { return formula; })
#define ON_EACH(function) apply<false>(now, buffers, [](float a, float, float) { return function(a); })
    switch (now.operation) {
        case COPY: ON_VECTORS(a); break;
        case ADD: ON_VECTORS(a + b); break;
        case SUBTRACT: ON_VECTORS(a - b); break;
        case MULTIPLY: ON_VECTORS(a * b); break;
        case DIVIDE: ON_VECTORS(a / b); break;
        case MULTIPLY_ADD: ON_VECTORS(a + b * c); break;
        case MAXIMUM: ON_VECTORS(a != a ? a : a > b ? a : b); break;
        case MINIMUM: ON_VECTORS(a != a ? a : a < b ? a : b); break;
        case ZERO_UP_TO: ON_VECTORS(a <= b ? decltype(a){} : c); break;
        case IF_EQUAL: ON_VECTORS(a == b ? c : decltype(a){}); break;
        case EXP: ON_EACH(std::exp); break;
        case LOG: ON_EACH(std::log); break;
        case SQRT: ON_EACH(std::sqrt); break;
        case TANH: apply<true>(now, buffers, [](auto a, auto, auto) INLINED { return tanh_of(a); }); break;
        case PRODUCT: multiply(now, buffers, threads); break;
        default:
            float a = *buffers.row(now.a, 0, 0), b = *buffers.row(now.b, 0, 0);
            return now.operation == EXPECT_LESS ? a < b : a <= b;
    }
    return true;
#undef ON_VECTORS
#undef ON_EACH
}

void check(const Instruction& now, const Instruction* next, const Buffers& buffers) {
    require(now.operation >= 0 && now.operation < OPERATIONS, "an instruction", "is unknown");
    for (auto* operand : {&now.out, &now.a, &now.b, &now.c}) {
        bool is_state = now.operation >= ADAM && (operand == &now.b || (operand == &now.c && now.operation == ADAM));
        buffers.check(*operand, now.sizes, operand == &now.out || is_state);
        require(now.operation != ADAM || operand->strides[2] == 1, "Adam's tensors", "must be contiguous");
    }
    if (now.operation == PRODUCT)
        require(now.out.strides[0] == now.sizes[2] && now.out.strides[2] == 1 && now.a.strides[1] > 0, "a product",
                "needs a contiguous result and distinct columns");
    if (now.operation == ADAM)
        require(next && next->operation == ADAM_NUMBERS && next->sizes[2] == 4 && next->c.strides[2] == 1, "Adam",
                "needs its numbers");
}

// Python runs no signal handler until this returns, so Ctrl-C never leaves half a step.
bool run(nb::bytes code, nb::list arrays, int threads) {
    Buffers buffers(arrays.size());
    for (nb::handle array : arrays) buffers.add(array);
    require(code.size() % sizeof(Instruction) == 0, "the code", "must be whole instructions");
    auto* first = static_cast<const Instruction*>(code.data());
    auto* end = first + code.size() / sizeof(Instruction);
    for (auto* now = first; now != end; ++now) check(*now, now + 1 == end ? nullptr : now + 1, buffers);
    if (!buffers.are_aligned()) return false;
    nb::gil_scoped_release released;
    [[maybe_unused]] FlushDenormals flushing;
    for (auto* now = first; now != end;)
        if (now->operation == ADAM) now = step_adam(now, end, buffers, threads);
        else if (!execute(*now++, buffers, threads)) return false;
    return true;
}

const bool exported = (Export::all().push_back([](nb::module_& module) { module.def("replay", run); }), true);

}  // namespace oarlock::replay
