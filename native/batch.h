// How a recurrence goes through a batch. Sequences are dealt into groups, and a group advances one step at a time.
// Each thread takes whole groups, with no waiting, unless large weights make it better to share their columns.
#pragma once

#include <numeric>

#include "product.h"

namespace oarlock {

// A sequence at one step.
struct Lane {
    Index sequence;
    Index slot;           // its row in each Scratch
    Index row, previous;  // in the batch; `previous` is -1 at the first step
    Index following;      // the row that this pass visits next, or -1
};

class Group {
public:
    Group(const Sequences& sequences, bool reverse, const std::vector<Index>& members, Index first_slot, Team team)
        : sequences(sequences), reverse(reverse), members(members), first_slot(first_slot), team(team) {}

    // Calls body(sequence, slot) for every member, even an empty one.
    template <class Body>
    void each_member(Body body) const {
        for (auto [at, end] = team.share(Index(members.size())); at < end; ++at) body(members[at], first_slot + at);
        team.wait();
    }

    // These call body(step), within which `each_lane` and `multiply` serve the members that last that long.
    template <class Body>
    void forwards(Body body) {
        direction = 1, active = Index(members.size());
        for (step = 0; step < length(0); ++step) {
            while (length(active - 1) <= step) --active;
            body(step);
        }
    }

    template <class Body>
    void backwards(Body body) {
        direction = -1, active = 0;
        for (step = length(0) - 1; step >= 0; --step) {
            while (active < Index(members.size()) && length(active) > step) ++active;
            body(step);
        }
    }

    template <class Body>
    void each_lane(Body body) const {
        for (auto [at, end] = team.share(active); at < end; ++at)
            body(Lane{members[at], first_slot + at, row(at, step), row(at, step - 1), row(at, step + direction)});
        team.wait();
    }

    void multiply(const Scratch& a, const Factor& b, const Scratch& out) const {
        b.multiply(a, out, first_slot, active, team);
        team.wait();
    }

private:
    const Sequences& sequences;
    bool reverse;
    const std::vector<Index>& members;  // longest first
    Index first_slot;
    Team team;
    Index step = 0, direction = 1, active = 0;

    Index length(Index at) const { return sequences.length(members[at]); }

    Index row(Index at, Index time) const {
        if (time < 0 || time >= length(at)) return -1;
        return reverse ? sequences.end(members[at]) - 1 - time : sequences.begin(members[at]) + time;
    }
};

class Batch {
public:
    // `weights` is how many numbers each step multiplies by.
    Batch(const Sequences& sequences, bool reverse, Index weights, int most_threads)
        : sequences(sequences), reverse(reverse) {
        Index count = sequences.count, rows = sequences.offsets[count];
        threads = double(rows) * double(weights) < LEAST_SHARED_PRODUCTS ? 1 : std::max(most_threads, 1);
        together = weights > MOST_CACHED_WEIGHTS && count < threads * LARGEST_GROUP / 2;
        if (!together) threads = int(std::clamp<Index>(count, 1, threads));
        layout = count < 4 || rows < 64 ? Factor::IN_PLACE : Factor::PACKED;

        std::vector<Index> order(count);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](Index a, Index b) { return sequences.length(a) > sequences.length(b); });
        // Neighbours in length share a group, so that few lanes idle; dealing them out evens the threads' loads.
        Index hands = together ? 1 : threads, round = hands * LARGEST_GROUP;
        groups.resize(count / round * hands + std::min(count % round, hands));
        for (Index at = 0; at < count; ++at) groups[at / round * hands + at % hands].push_back(order[at]);
        group_size = count ? Index(groups[0].size()) : 0;
        slots = hands * group_size;
    }

    Factor::Layout layout;  // the best for the weights of a forward pass

    Scratch scratch(Index width) const { return Scratch(slots, width); }

    template <class Body>
    void run(std::initializer_list<const Factor*> factors, Body body) const {
        in_team(threads, [&](Team team) {
            for (const Factor* factor : factors) factor->pack(team);
            team.wait();
            Team hand = together ? Team{} : team;
            for (std::size_t at = hand.member; at < groups.size(); at += hand.size) {
                Group group(sequences, reverse, groups[at], hand.member * group_size, together ? team : Team{});
                body(group);
            }
        });
    }

private:
    static constexpr Index LARGEST_GROUP = 48;
    static constexpr Index MOST_CACHED_WEIGHTS = 1 << 18;
    static constexpr double LEAST_SHARED_PRODUCTS = 1 << 21;

    const Sequences& sequences;
    bool reverse, together;
    int threads;
    std::vector<std::vector<Index>> groups;
    Index group_size, slots;
};

// Copies a sequence's initial state, or zeros if there is none.
inline void start_from(Rows<const float> initial, Index sequence, float* state, Index width) {
    initial ? std::copy_n(initial[sequence], width, state) : std::fill_n(state, width, 0.f);
}

// The state that a lane began its step with.
inline const float* state_before(Lane lane, Rows<const float> states, Rows<const float> initial, const float* zeros) {
    return lane.previous >= 0 ? states[lane.previous] : initial ? initial[lane.sequence] : zeros;
}

}  // namespace oarlock
