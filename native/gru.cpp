// The GRU. Its twin in kernels/sequence/time_steps.py describes the layout of the gates and of the weight.
#include "activation.h"
#include "batch.h"

namespace oarlock::gru {

Index width_of(In weight_) {
    auto weight = rows_of(weight_, "weight");
    require(weight.width == 3 * weight.count, "weight", "must have three columns for each row");
    return weight.count;
}

// `gates` may be None.
void forward(In x_, In h0_, In weight, In bias_, Array<const Index> offsets, bool reverse, const char* gate_,
             const char* propose_, bool update_keeps, Out hidden_, Out gates_, int threads) {
    const Index n = width_of(weight);
    auto x = rows_of(x_, "x", ANY, 3 * n);
    Sequences sequences(offsets, x.count);
    auto h0 = optional_rows_of(h0_, "h0", sequences.count, n), given_bias = optional_rows_of(bias_, "bias", 1, 3 * n);
    auto hidden = rows_of(hidden_, "hidden", x.count, n), gates = optional_rows_of(gates_, "gates", x.count, 3 * n);
    const Activation gate(gate_), propose(propose_);
    const std::vector<float> zeros(given_bias ? 0 : 3 * n);
    const float* bias = given_bias ? given_bias[0] : zeros.data();

    Batch batch(sequences, reverse, 3 * n * n, threads);
    Factor to_gates(weight.data(), n, 2 * n, batch.layout);
    Factor to_candidates(weight.data() + 2 * n * n, n, n, batch.layout);
    Scratch states = batch.scratch(n), updates = batch.scratch(n), reset_states = batch.scratch(n);
    Scratch products = batch.scratch(2 * n);

    auto open_gates = [&](Lane lane) {
        const float *given = x[lane.row], *product = products[lane.slot], *state = states[lane.slot];
        const float* upcoming = x[std::max<Index>(lane.following, 0)];
        float *update_row = updates[lane.slot], *reset_state = reset_states[lane.slot];
        float* kept = gates ? gates[lane.row] : nullptr;
        each_span(n, [=](Span span) INLINED {
            for (Index part = 0; part < 3; ++part) __builtin_prefetch(upcoming + part * n + span.at);
            Floats update = gate(span.load(given) + span.load(bias) + span.load(product));
            Floats reset = gate(span.load(given + n) + span.load(bias + n) + span.load(product + n));
            span.store(update_row, update), span.store(reset_state, reset * span.load(state));
            if (kept) span.store(kept, update), span.store(kept + n, reset);
        });
    };
    auto blend = [&](Lane lane) {
        const float *given = x[lane.row] + 2 * n, *product = products[lane.slot], *update_row = updates[lane.slot];
        float *state = states[lane.slot], *hidden_row = hidden[lane.row], *kept = gates ? gates[lane.row] : nullptr;
        each_span(n, [=](Span span) INLINED {
            Floats candidate = propose(span.load(given) + span.load(bias + 2 * n) + span.load(product));
            Floats old = span.load(state), update = span.load(update_row);
            Floats out = update_keeps ? candidate + update * (old - candidate) : old + update * (candidate - old);
            span.store(state, out), span.store(hidden_row, out);
            if (kept) span.store(kept + 2 * n, candidate);
        });
    };

    batch.run({&to_gates, &to_candidates}, [&](Group& group) {
        group.each_member([&](Index sequence, Index slot) {
            start_from(h0, sequence, states[slot], n);
            std::fill_n(products[slot], 2 * n, 0.f);
        });
        group.forwards([&](Index step) {
            if (step > 0 || h0) group.multiply(states, to_gates, products);
            group.each_lane(open_gates);
            if (step > 0 || h0) group.multiply(reset_states, to_candidates, products);
            group.each_lane(blend);
        });
    });
}

// For the weight's gradient, `before` receives the state that each row began with, and `reset_before` that state times
// the reset gate.
void backward(In hidden_, In gates_, In d_hidden_, In h0_, In weight, Array<const Index> offsets, bool reverse,
              const char* gate_, const char* propose_, bool update_keeps, Out d_x_, Out d_h0_, Out before_,
              Out reset_before_, int threads) {
    const Index n = width_of(weight);
    auto hidden = rows_of(hidden_, "hidden", ANY, n);
    const Index rows = hidden.count;
    Sequences sequences(offsets, rows);
    auto gates = rows_of(gates_, "gates", rows, 3 * n), d_hidden = rows_of(d_hidden_, "d_hidden", rows, n);
    auto h0 = optional_rows_of(h0_, "h0", sequences.count, n);
    auto d_x = rows_of(d_x_, "d_x", rows, 3 * n), d_h0 = optional_rows_of(d_h0_, "d_h0", sequences.count, n);
    auto before = rows_of(before_, "before", rows, n), reset_before = rows_of(reset_before_, "reset_before", rows, n);
    const Activation gate(gate_), propose(propose_);
    const std::vector<float> zeros(n);

    Batch batch(sequences, reverse, 3 * n * n, threads);
    Factor from_gates(weight.data(), 2 * n, n, Factor::TRANSPOSED);
    Factor from_candidates(weight.data() + 2 * n * n, n, n, Factor::TRANSPOSED);
    // A state's gradient is `d_states`, which comes directly, plus the product that comes through the gates.
    Scratch d_states = batch.scratch(n), products = batch.scratch(n);
    Scratch d_gates = batch.scratch(2 * n), d_candidates = batch.scratch(n);

    auto unblend = [&](Lane lane) {
        const float *kept = gates[lane.row], *d_out = d_hidden[lane.row], *product = products[lane.slot];
        const float *old_row = state_before(lane, hidden, h0, zeros.data());
        const float* upcoming = gates[std::max<Index>(lane.following, 0)];
        float *d_state = d_states[lane.slot], *d_gate = d_gates[lane.slot], *d_proposal = d_candidates[lane.slot];
        float *d_given = d_x[lane.row], *before_row = before[lane.row];
        each_span(n, [=](Span span) INLINED {
            for (Index part = 0; part < 3; ++part) __builtin_prefetch(upcoming + part * n + span.at);
            Floats update = span.load(kept), candidate = span.load(kept + 2 * n), old = span.load(old_row);
            Floats d_output = span.load(d_out) + span.load(d_state) + span.load(product);
            Floats d_weighed = d_output * update, d_rest = d_output - d_weighed;
            Floats d_update = gate.back(update, d_output * (update_keeps ? old - candidate : candidate - old));
            Floats d_candidate = propose.back(candidate, update_keeps ? d_rest : d_weighed);
            span.store(d_state, update_keeps ? d_weighed : d_rest);
            span.store(d_gate, d_update), span.store(d_given, d_update);
            span.store(d_proposal, d_candidate), span.store(d_given + 2 * n, d_candidate);
            span.store(before_row, old);
        });
    };
    auto close_gates = [&](Lane lane) {
        const float *reset_row = gates[lane.row] + n, *product = products[lane.slot], *old_row = before[lane.row];
        float *d_state = d_states[lane.slot], *d_gate = d_gates[lane.slot] + n, *d_given = d_x[lane.row] + n;
        float* reset_state = reset_before[lane.row];
        each_span(n, [=](Span span) INLINED {
            Floats reset = span.load(reset_row), old = span.load(old_row), d_reset_state = span.load(product);
            Floats d_reset = gate.back(reset, d_reset_state * old);
            span.add(d_state, d_reset_state * reset);
            span.store(d_gate, d_reset), span.store(d_given, d_reset), span.store(reset_state, reset * old);
        });
    };

    batch.run({&from_gates, &from_candidates}, [&](Group& group) {
        group.each_member([&](Index, Index slot) {
            std::fill_n(d_states[slot], n, 0.f);
            std::fill_n(products[slot], n, 0.f);
        });
        group.backwards([&](Index step) {
            group.each_lane(unblend);
            group.multiply(d_candidates, from_candidates, products);
            group.each_lane(close_gates);
            if (step > 0 || d_h0) group.multiply(d_gates, from_gates, products);
        });
        if (d_h0)
            group.each_member([&](Index sequence, Index slot) {
                each_span(n, [&](Span span) INLINED {
                    span.store(d_h0[sequence], span.load(d_states[slot]) + span.load(products[slot]));
                });
            });
    });
}

const Export exports[] = {{"gru", forward}, {"gru_grad", backward}};

}  // namespace oarlock::gru
