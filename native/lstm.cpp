// The LSTM. Its twin in kernels/sequence/time_steps.py describes the layout of the gates and of the bias.
#include "activation.h"
#include "batch.h"

namespace oarlock::lstm {

// What the two passes share, checked.
struct Layer {
    Rows<const float> weight;
    Index width;
    Rows<const float> h0, c0, bias;
    std::vector<float> zeros;
    const float* peepholes;

    Layer(In h0_, In c0_, In weight_, In bias_, Index count)
        : weight(rows_of(weight_, "weight")), width(weight.count), h0(optional_rows_of(h0_, "h0", count, width)),
          c0(optional_rows_of(c0_, "c0", count, width)), bias(rows_of(bias_, "bias", 1)) {
        require(weight.width == 4 * width, "weight", "must have four columns for each row");
        require(bias.width == 4 * width || bias.width == 7 * width, "bias", "has the wrong number of columns");
        zeros.resize(width);
        peepholes = bias.width == 7 * width ? bias[0] + 4 * width : nullptr;
    }
};

// `cell` and `gates` may be None.
void forward(In x_, In h0, In c0, In weight, In bias_, Array<const Index> offsets, bool reverse, const char* gate_,
             const char* squash_, const char* propose_, Out hidden_, Out cell_, Out gates_, int threads) {
    Sequences sequences(offsets, rows_of(x_, "x").count);
    Layer layer(h0, c0, weight, bias_, sequences.count);
    const Index n = layer.width;
    auto x = rows_of(x_, "x", ANY, 4 * n);
    auto hidden = rows_of(hidden_, "hidden", x.count, n);
    auto cell = optional_rows_of(cell_, "cell", x.count, n), gates = optional_rows_of(gates_, "gates", x.count, 4 * n);
    const Activation gate(gate_), squash(squash_), propose(propose_);

    Batch batch(sequences, reverse, 4 * n * n, threads);
    Factor recurrent(layer.weight.data, n, 4 * n, batch.layout);
    Scratch states = batch.scratch(n), memories = batch.scratch(n), products = batch.scratch(4 * n);

    auto advance = [&](Lane lane) {
        const float *given = x[lane.row], *product = products[lane.slot], *bias = layer.bias[0];
        const float *peepholes = layer.peepholes, *upcoming = x[std::max<Index>(lane.following, 0)];
        float *state = states[lane.slot], *memory = memories[lane.slot], *kept = gates ? gates[lane.row] : nullptr;
        // The candidates and the first two gates, then the rest: short loops let the processor overlap their turns.
        each_span(n, [=](Span span) INLINED {
            auto sum = [=](Index part) INLINED {
                __builtin_prefetch(upcoming + part * n + span.at);
                return span.load(given + part * n) + span.load(bias + part * n) + span.load(product + part * n);
            };
            Floats old = span.load(memory), candidate = sum(0), admit = sum(1), keep = sum(2), emit = sum(3);
            if (peepholes) admit += old * span.load(peepholes), keep += old * span.load(peepholes + n);
            candidate = propose(candidate), admit = gate(admit), keep = gate(keep);
            Floats fresh = candidate * admit + old * keep;
            span.store(memory, fresh);
            span.store(state, peepholes ? emit + fresh * span.load(peepholes + 2 * n) : emit);
            if (kept) span.store(kept, candidate), span.store(kept + n, admit), span.store(kept + 2 * n, keep);
        });
        float *hidden_row = hidden[lane.row], *cell_row = cell ? cell[lane.row] : nullptr;
        each_span(n, [=](Span span) INLINED {
            Floats fresh = span.load(memory), emit = gate(span.load(state)), out = emit * squash(fresh);
            span.store(state, out), span.store(hidden_row, out);
            if (cell_row) span.store(cell_row, fresh);
            if (kept) span.store(kept + 3 * n, emit);
        });
    };

    batch.run({&recurrent}, [&](Group& group) {
        group.each_member([&](Index sequence, Index slot) {
            start_from(layer.h0, sequence, states[slot], n);
            start_from(layer.c0, sequence, memories[slot], n);
            std::fill_n(products[slot], 4 * n, 0.f);
        });
        group.forwards([&](Index step) {
            if (step > 0 || layer.h0) group.multiply(states, recurrent, products);
            group.each_lane(advance);
        });
    });
}

// `before` receives the state that each row began with, for the weight's gradient. `d_biases` has a row for each
// sequence, so that their sum does not depend on the threads.
void backward(In hidden_, In cell_, In gates_, In d_hidden_, In h0, In c0, In weight, In bias,
              Array<const Index> offsets, bool reverse, const char* gate_, const char* squash_, const char* propose_,
              Out d_x_, Out d_h0_, Out d_c0_, Out d_biases_, Out before_, int threads) {
    const Index rows = rows_of(hidden_, "hidden").count;
    Sequences sequences(offsets, rows);
    Layer layer(h0, c0, weight, bias, sequences.count);
    const Index n = layer.width;
    auto hidden = rows_of(hidden_, "hidden", rows, n), cell = rows_of(cell_, "cell", rows, n);
    auto gates = rows_of(gates_, "gates", rows, 4 * n), d_hidden = rows_of(d_hidden_, "d_hidden", rows, n);
    auto d_x = rows_of(d_x_, "d_x", rows, 4 * n), before = rows_of(before_, "before", rows, n);
    auto d_h0 = optional_rows_of(d_h0_, "d_h0", sequences.count, n);
    auto d_c0 = optional_rows_of(d_c0_, "d_c0", sequences.count, n);
    auto d_biases = rows_of(d_biases_, "d_biases", sequences.count, layer.bias.width);
    const Activation gate(gate_), squash(squash_), propose(propose_);

    Batch batch(sequences, reverse, 4 * n * n, threads);
    Factor recurrent(layer.weight.data, 4 * n, n, Factor::TRANSPOSED);
    Scratch d_states = batch.scratch(n), d_memories = batch.scratch(n), d_products = batch.scratch(4 * n);

    auto retreat = [&](Lane lane) {
        const float *kept = gates[lane.row], *cell_row = cell[lane.row], *d_out = d_hidden[lane.row];
        const float *old_row = state_before(lane, cell, layer.c0, layer.zeros.data()), *d_state = d_states[lane.slot];
        const float *peepholes = layer.peepholes, *upcoming = gates[std::max<Index>(lane.following, 0)];
        float *d_memory = d_memories[lane.slot], *d_product = d_products[lane.slot];
        float *d_given = d_x[lane.row], *d_bias = d_biases[lane.sequence];
        each_span(n, [=](Span span) INLINED {
            Floats candidate = span.load(kept), admit = span.load(kept + n), keep = span.load(kept + 2 * n);
            Floats emit = span.load(kept + 3 * n), old = span.load(old_row), fresh = span.load(cell_row);
            Floats squashed = squash(fresh), d_output = span.load(d_out) + span.load(d_state);
            Floats d_emit = gate.back(emit, d_output * squashed);
            Floats d_fresh = span.load(d_memory) + squash.back(squashed, d_output * emit);
            if (peepholes) d_fresh += d_emit * span.load(peepholes + 2 * n);
            Floats d_admit = gate.back(admit, d_fresh * candidate), d_keep = gate.back(keep, d_fresh * old);
            Floats d_old = d_fresh * keep;
            if (peepholes) {
                d_old += d_admit * span.load(peepholes) + d_keep * span.load(peepholes + n);
                span.add(d_bias + 4 * n, d_admit * old);
                span.add(d_bias + 5 * n, d_keep * old);
                span.add(d_bias + 6 * n, d_emit * fresh);
            }
            span.store(d_memory, d_old);
            auto give = [=](Index part, Floats d_sum) INLINED {
                __builtin_prefetch(upcoming + part * n + span.at);
                span.store(d_product + part * n, d_sum), span.store(d_given + part * n, d_sum);
                span.add(d_bias + part * n, d_sum);
            };
            give(0, propose.back(candidate, d_fresh * admit)), give(1, d_admit), give(2, d_keep), give(3, d_emit);
        });
        std::copy_n(state_before(lane, hidden, layer.h0, layer.zeros.data()), n, before[lane.row]);
    };

    batch.run({&recurrent}, [&](Group& group) {
        group.each_member([&](Index sequence, Index slot) {
            std::fill_n(d_states[slot], n, 0.f);
            std::fill_n(d_memories[slot], n, 0.f);
            std::fill_n(d_biases[sequence], d_biases.width, 0.f);
        });
        group.backwards([&](Index step) {
            group.each_lane(retreat);
            if (step > 0 || d_h0) group.multiply(d_products, recurrent, d_states);
        });
        group.each_member([&](Index sequence, Index slot) {
            if (d_h0) std::copy_n(d_states[slot], n, d_h0[sequence]);
            if (d_c0) std::copy_n(d_memories[slot], n, d_c0[sequence]);
        });
    });
}

const Export exports[] = {{"lstm", forward}, {"lstm_grad", backward}};

}  // namespace oarlock::lstm
