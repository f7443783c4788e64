#pragma once

#include <cstdint>
#include <functional>

#include "base/partition.hpp"
#include "learn/data/examples.hpp"

namespace dist::learn {

// Rows like short texts in two classes, 0 and 1: words from Zipf's law, weighted by their rarity
// and scaled to length 1, with labels from a logistic model in which a tenth of the words matter.
// Features count from 1. A row depends only on the seed and its number.
// check_for_stop() is called now and then, and may throw.
Examples generate_sparse(
    Range rows, std::int64_t features, int words_in_a_row, std::uint64_t seed,
    const std::function<void()>& check_for_stop = [] {});

}  // namespace dist::learn
