#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "markov/input/labels.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

// Collective. Cuts `keys` into a range for each rank, of about equal weight: rank r gets the keys
// from result[r] up to result[r + 1]. `weight_below` answers for what this rank knows of.
std::vector<std::int64_t> cut_by_weight(
    Comm& comm, Range keys, const std::function<std::int64_t(std::int64_t)>& weight_below);

// The rank whose range holds `key`.
int owner_of(const std::vector<std::int64_t>& cuts, std::int64_t key);

// Where one rank first saw a label, and in how many rows.
struct LabelWeight {
  std::int64_t key = 0;  // where it came first; no two labels share a place
  std::int64_t weight = 0;
};

struct Numbering {
  std::vector<Index> numbers;         // for each label that this rank saw
  std::vector<std::int64_t> cuts;     // of the numbers, into the ranks' blocks
  Names names;                        // of this rank's block
  std::vector<std::int64_t> weights;  // likewise, summed over all ranks
  LabelList spelled_twice;            // starts with two words that are one number, if there are any
};

// Collective. Numbers the labels that all ranks saw: in numeric order if all are integers, and
// otherwise by their first places. No rank learns more labels than it saw and is given.
Numbering number_labels(Comm& comm, const LabelList& labels, std::vector<LabelWeight> seen_weights);

}  // namespace dist::formats
