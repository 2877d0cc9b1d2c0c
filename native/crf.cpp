// Linear-chain conditional random fields. kernels/sequence/crf.py has their twins, and explains the transitions.
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "binding.h"
#include "threads.h"

namespace oarlock::crf {

constexpr Index SIDE_BY_SIDE = 4;  // vectors, to hide the latency of each
constexpr float LOWEST = -std::numeric_limits<float>::infinity();

// Every tag then receives at least e^-32 of the weight at every step, so what underflows in a float never matters.
constexpr float WIDEST_RANGE = 32;

// Rows with a number for each tag, padded to whole groups of vectors. They start uninitialised.
class Table {
public:
    const Index width;

    Table(Index rows, Index tags)
        : width(divide_up(tags, SIDE_BY_SIDE * LANES) * SIDE_BY_SIDE * LANES),
          vectors(new Floats[rows * width / LANES]) {}

    float* operator[](Index row) const { return reinterpret_cast<float*>(vectors.get()) + row * width; }

    void set(Index row, const float* values, Index tags) const {
        std::fill(std::copy_n(values, tags, (*this)[row]), (*this)[row + 1], LOWEST);
    }

    template <class Body>
    INLINE void each(Body body) const {
        for (Index at = 0; at < width; at += LANES) body(Span{at, LANES});
    }

    // For each column, out = combine(... combine(initial, weights[0], row 0) ..., weights[count - 1], the last row).
    template <class Combine>
    INLINE void fold(Index first, Index count, const float* weights, Index stride, float initial, float* out,
                     Combine combine) const {
        for (Index at = 0; at < width; at += SIDE_BY_SIDE * LANES) {
            Floats results[SIDE_BY_SIDE];
            std::fill_n(results, SIDE_BY_SIDE, splat(initial));
            for (Index row = 0; row < count; ++row) {
                const float weight = weights[row * stride], *values = (*this)[first + row] + at;
#pragma GCC unroll 4
                for (Index part = 0; part < SIDE_BY_SIDE; ++part)
                    results[part] = combine(results[part], weight, Span{part * LANES, LANES}.load(values));
            }
            std::memcpy(out + at, results, sizeof results);
        }
    }

    void weighted_sum(Index first, Index count, const float* weights, Index stride, float* out) const {
        fold(first, count, weights, stride, 0, out,
             [](Floats sum, float weight, Floats values) INLINED { return sum + weight * values; });
    }

    float dot(Index row, const float* other) const {
        Floats sums{};
        each([&](Span span) INLINED { sums += span.load((*this)[row]) * span.load(other); });
        float sum = 0;
        for (Index lane = 0; lane < LANES; ++lane) sum += sums[lane];
        return sum;
    }

    // Multiplies the row by the other and scales it to sum to 1. Returns the sum before that.
    float multiply_to_shares(Index row, const float* other) const {
        float total = dot(row, other), *values = (*this)[row];
        each([=, by = 1 / total](Span span) INLINED { span.store(values, span.load(values) * span.load(other) * by); });
        return total;
    }

    float highest(Index row) const {
        Floats tops = splat(LOWEST);
        each([&](Span span) INLINED { tops = span.load((*this)[row]) > tops ? span.load((*this)[row]) : tops; });
        float top = LOWEST;
        for (Index lane = 0; lane < LANES; ++lane) top = std::max(top, tops[lane]);
        return top;
    }

    // The padding becomes 0.
    void exponentiate(Index row, float less) const {
        each([less, values = (*this)[row]](Span span) INLINED {
            Floats x = span.load(values) - less;
            span.store(values, x < -87.f ? Floats{} : exp_in_range(clamp(x, -87, 0)));
        });
    }

private:
    std::unique_ptr<Floats[]> vectors;
};

constexpr Index START = 0, END = 1, MOVES = 2;  // the rows of the transitions

struct Batch {
    Rows<const float> emission;
    Index rows, tags;
    Rows<const float> transition;
    Sequences sequences;
    Table padded;  // the transitions

    Batch(In emission_, In transition_, Array<const Index> offsets)
        : emission(rows_of(emission_, "emission")),
          rows(emission.count),
          tags(emission.width),
          transition(rows_of(transition_, "transition", MOVES + tags, tags)),
          sequences(offsets, rows),
          padded(MOVES + tags, tags) {
        require(tags > 0, "emission", "must score at least one tag");
        for (Index row = 0; row < MOVES + tags; ++row) padded.set(row, transition[row], tags);
    }

    template <class Body>
    void each_filled_sequence(int threads, Body body) const {
        parallel_for(sequences.count, rows * tags * padded.width / LANES, threads, [&](Index sequence) {
            if (sequences.length(sequence)) body(sequence, sequences.begin(sequence), sequences.end(sequence) - 1);
        });
    }
};

// Only the best scores are kept. On the way back, the one move that gave each is found again.
void best_path(In emission, In transition, Array<const Index> offsets, Array<Index> path_, int threads) {
    Batch batch(emission, transition, offsets);
    auto path = rows_of(path_, "path", batch.rows, 1);
    Index tags = batch.tags;
    Table scores(batch.rows, tags);
    batch.each_filled_sequence(threads, [&](Index, Index first, Index last) {
        std::copy_n(batch.padded[START], scores.width, scores[first]);
        for (Index row = first; row <= last; ++row) {
            if (row > first)
                batch.padded.fold(MOVES, tags, scores[row - 1], 1, LOWEST, scores[row],
                                  [](Floats best, float score, Floats moves) INLINED {
                                      return score + moves > best ? score + moves : best;
                                  });
            each_span(tags, [&](Span span) INLINED { span.add(scores[row], span.load(batch.emission[row])); });
        }
        for (Index row = last; row >= first; --row) {
            const float* onwards = row == last ? batch.transition[END] : batch.transition[MOVES] + *path[row + 1];
            Index stride = row == last ? 1 : tags, winner = 0;
            float best = LOWEST;
            for (Index tag = 0; tag < tags; ++tag)
                if (float score = scores[row][tag] + onwards[tag * stride]; score > best) best = score, winner = tag;
            *path[row] = winner;
        }
    });
}

// Here `padded` holds the exponentials of the transitions, less the highest.
struct LabelledBatch : Batch {
    const Index* label;
    float top = LOWEST;
    bool fits = true;
    Table shares;    // each tag's probability given the rows so far
    Table arriving;  // one row of work for each sequence

    LabelledBatch(In emission, In transition_, Array<const Index> offsets, Array<const Index> label_)
        : Batch(emission, transition_, offsets), shares(rows, tags), arriving(sequences.count, tags) {
        require(label_.is_valid() && Index(label_.size()) == rows, "label", "must have one tag for each row");
        label = label_.data();
        for (Index row = 0; row < rows; ++row)
            require(0 <= label[row] && label[row] < tags, "label", "is out of range");
        for (Index row = 0; row < MOVES + tags; ++row) top = std::max(top, padded.highest(row));
        for (const float* score = transition[0]; score < transition[MOVES + tags]; ++score)
            fits &= top - *score <= WIDEST_RANGE;
        for (Index row = 0; row < MOVES + tags; ++row) padded.exponentiate(row, top);
    }

    // Returns the logarithm of the sum over all paths. `exps`, if given, keeps the exponentials of the emissions.
    double sweep(Index sequence, Index first, Index last, const Table* exps) const {
        double log_total = 0;
        for (Index row = first; row <= last; ++row) {
            shares.set(row, emission[row], tags);
            float highest = shares.highest(row);
            shares.exponentiate(row, highest);
            if (exps) std::copy_n(shares[row], shares.width, (*exps)[row]);
            if (row > first) padded.weighted_sum(MOVES, tags, shares[row - 1], 1, arriving[sequence]);
            float total = shares.multiply_to_shares(row, row > first ? arriving[sequence] : padded[START]);
            log_total += std::log(double(total)) + highest + top;
        }
        return log_total + std::log(double(shares.dot(last, padded[END]))) + top;
    }
};

// This and `gradients` return false, and write nothing, if the transitions are too far apart for floats.
bool cost(In emission, In transition, Array<const Index> offsets, Array<const Index> label_, Out out_, int threads) {
    LabelledBatch batch(emission, transition, offsets, label_);
    auto out = rows_of(out_, "out", batch.sequences.count, 1);
    if (!batch.fits) return false;
    std::fill_n(out.data, out.count, 0.f);
    batch.each_filled_sequence(threads, [&, label = batch.label](Index sequence, Index first, Index last) {
        double score = batch.transition[END][label[last]];
        for (Index row = first; row <= last; ++row) {
            score += batch.transition[row > first ? MOVES + label[row - 1] : START][label[row]];
            score += batch.emission[row][label[row]];
        }
        *out[sequence] = float(batch.sweep(sequence, first, last, nullptr) - score);
    });
    return true;
}

// A move from one row to the next is expected in proportion to shares[row][from] * onwards[row + 1][to]. The labels'
// own moves are taken off as the sums grow, which keeps them small. No order of addition depends on the threads.
void add_moves(const LabelledBatch& batch, const Table& onwards, const std::vector<float>& weights,
               Rows<float> d_transition, int threads) {
    constexpr Index CACHED_ROWS = 64;
    Index tags = batch.tags;
    Table sums(tags, tags);
    in_team(batch.rows * tags * sums.width / LANES < LEAST_SHARED_WORK ? 1 : threads, [&](Team team) {
        Range mine = team.share(tags);
        for (Index first = 0; first + 1 < batch.rows; first += CACHED_ROWS) {
            Index count = std::min(CACHED_ROWS, batch.rows - 1 - first);
            for (Index from = mine.begin; from < mine.end; ++from) {
                onwards.weighted_sum(first + 1, count, batch.shares[first] + from, onwards.width, sums[from]);
                each_span(tags, [&](Span span) INLINED {
                    span.add(d_transition[MOVES + from], span.load(sums[from]) * span.load(batch.padded[MOVES + from]));
                });
            }
            for (Index row = first; row < first + count; ++row)
                if (Index from = batch.label[row]; mine.begin <= from && from < mine.end)
                    d_transition[MOVES + from][batch.label[row + 1]] -= weights[row];
        }
    });
}

bool gradients(In emission, In transition, Array<const Index> offsets, Array<const Index> label_, In d_cost_,
               Out d_emission_, Out d_transition_, int threads) {
    LabelledBatch batch(emission, transition, offsets, label_);
    Index tags = batch.tags;
    auto d_cost = rows_of(d_cost_, "d_cost", batch.sequences.count, 1);
    auto d_emission = rows_of(d_emission_, "d_emission", batch.rows, tags);
    auto d_transition = rows_of(d_transition_, "d_transition", MOVES + tags, tags);
    if (!batch.fits) return false;

    Table backwards(tags, tags), onwards(batch.rows, tags);
    std::vector<float> weights(batch.rows);  // of the move out of each row
    std::fill(backwards[0], backwards[tags], 0.f);
    for (Index from = 0; from < tags; ++from)
        for (Index to = 0; to < tags; ++to) backwards[to][from] = batch.padded[MOVES + from][to];
    batch.each_filled_sequence(threads, [&](Index sequence, Index first, Index last) {
        batch.sweep(sequence, first, last, &onwards);
        float weight = *d_cost[sequence], *after = batch.arriving[sequence];
        std::fill_n(&weights[first], last - first, weight);
        std::copy_n(batch.padded[END], onwards.width, after);
        for (Index row = last; row >= first; --row) {
            float total = batch.shares.dot(row, after);
            each_span(tags, [&](Span span) INLINED {
                span.store(d_emission[row], span.load(batch.shares[row]) * span.load(after) / total * weight);
            });
            d_emission[row][batch.label[row]] -= weight;
            if (row < last)
                onwards.each([by = weight / total, next = onwards[row + 1]](Span span) INLINED {
                    span.store(next, span.load(next) * by);
                });
            if (row == first) break;
            onwards.multiply_to_shares(row, after);
            backwards.weighted_sum(0, tags, onwards[row], 1, after);
        }
        std::fill_n(onwards[first], onwards.width, 0.f);  // no move leads into a sequence
    });

    std::fill_n(d_transition.data, (MOVES + tags) * tags, 0.f);
    add_moves(batch, onwards, weights, d_transition, threads);
    batch.each_filled_sequence(1, [&](Index, Index first, Index last) {
        each_span(tags, [&](Span span) INLINED {
            span.add(d_transition[START], span.load(d_emission[first]));
            span.add(d_transition[END], span.load(d_emission[last]));
        });
    });
    return true;
}

const Export exports[] = {
    {"crf_best_path", best_path},
    {"crf_cost", cost},
    {"crf_gradients", gradients},
};

}  // namespace oarlock::crf
