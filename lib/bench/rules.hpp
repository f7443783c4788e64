#pragma once

// Open MPI's rules file, which tells it which allreduce to use at each size and rank count.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/sampler.hpp"
#include "parallel/comm/library.hpp"

namespace dist::bench {

// A rule applies whatever the operator, so the two rings, which reorder ranks, are left out.
inline constexpr auto tuned_allreduces = std::to_array<TunedAllreduce>({{1}, {2}, {3}, {6}});

std::string_view name_of(TunedAllreduce algorithm);
// Whether it is right for an operator that does not commute.
bool keeps_order(TunedAllreduce algorithm);

// The fastest of tuned_allreduces that is right and clearly beats the library's own choice.
TunedAllreduce pick_winner(const Measurement& own_choice, std::span<const Measurement> tuned);

struct Rule {
  std::int64_t from_bytes = 0;
  TunedAllreduce algorithm;

  bool operator==(const Rule&) const = default;
};

// From the winner at each size, in rising order. Sizes far from those measured are left to
// the library.
std::vector<Rule> rules_from(std::span<const Rule> winners);

// By rank count.
using RuleBook = std::map<int, std::vector<Rule>>;

std::string spell_rules(const RuleBook& book);
// Empty unless spell_rules wrote `text`.
std::optional<RuleBook> parse_rules(const std::string& text);

}  // namespace dist::bench
