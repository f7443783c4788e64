#include "bench/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace dist::bench {
namespace {

// A smaller gain is within the noise of a measurement.
constexpr double least_gain = 1.05;

constexpr std::string_view heading =
    "# Open MPI allreduce rules from dist allreduce-bench, format 1\n"
    "1  # collectives\n"
    "2  # allreduce\n";

// Open MPI applies a rank count's rules to the counts above it, and the first count's also to those
// below. This rule, which leaves the choice to the library, stops that at the neighbouring counts.
const std::vector<Rule> fence{Rule{}};

}  // namespace

std::string_view name_of(TunedAllreduce algorithm) {
  constexpr std::array names{"its own choice",     "basic linear", "nonoverlapping",
                             "recursive doubling", "ring",         "segmented ring",
                             "rabenseifner"};
  return names.at(algorithm.number);
}

bool keeps_order(TunedAllreduce algorithm) {
  return algorithm.number == 0 ||
         std::ranges::count(tuned_allreduces, algorithm.number, &TunedAllreduce::number) > 0;
}

TunedAllreduce pick_winner(const Measurement& own_choice, std::span<const Measurement> tuned) {
  TunedAllreduce winner;
  double to_beat = own_choice.timing.median / least_gain;
  for (std::size_t k = 0; k < tuned.size(); ++k) {
    if (tuned[k].wrong > 0 || tuned[k].timing.median >= to_beat) continue;
    winner = tuned_allreduces.at(k);
    to_beat = tuned[k].timing.median;
  }
  return winner;
}

std::vector<Rule> rules_from(std::span<const Rule> winners) {
  std::vector<Rule> rules = fence;
  const auto add = [&](std::int64_t from_bytes, TunedAllreduce algorithm) {
    if (from_bytes == rules.back().from_bytes) {
      rules.back().algorithm = algorithm;
    } else if (algorithm != rules.back().algorithm) {
      rules.push_back({from_bytes, algorithm});
    }
  };
  // A winner holds from its own size to the next, but at most to twice its own.
  for (std::size_t k = 0; k < winners.size(); ++k) {
    const std::int64_t bytes = winners[k].from_bytes;
    add(bytes, winners[k].algorithm);
    if (k + 1 == winners.size() || winners[k + 1].from_bytes > 2 * bytes) add(2 * bytes, {});
  }
  return rules;
}

std::string spell_rules(const RuleBook& book) {
  RuleBook fenced = book;
  fenced.try_emplace(1, fence);
  for (const auto& entry : book) fenced.try_emplace(entry.first + 1, fence);

  std::string text = fmt::format("{}{}  # rank counts\n", heading, fenced.size());
  for (const auto& [ranks, rules] : fenced) {
    text += fmt::format("{}  # ranks\n{}  # rules: from bytes, algorithm, fan-out, segment\n",
                        ranks, rules.size());
    for (const auto& [from_bytes, algorithm] : rules) {
      text += fmt::format("{} {} 0 {}\n", from_bytes, algorithm.number, algorithm.segment_bytes);
    }
  }
  return text;
}

std::optional<RuleBook> parse_rules(const std::string& text) {
  if (!text.starts_with(heading)) return std::nullopt;
  std::istringstream lines(text.substr(heading.size()));
  const auto read = [&](auto&... numbers) {
    std::string line;
    std::getline(lines, line);
    std::istringstream words(line);
    return static_cast<bool>((words >> ... >> numbers));
  };
  RuleBook book;
  int sections = 0;
  int ranks = 0;
  int count = 0;
  read(sections);
  while (read(ranks) && read(count)) {
    std::vector<Rule> rules;
    Rule rule;
    int fan_out = 0;
    while (std::ssize(rules) < count &&
           read(rule.from_bytes, rule.algorithm.number, fan_out, rule.algorithm.segment_bytes)) {
      rules.push_back(rule);
    }
    book[ranks] = std::move(rules);
  }
  const bool whole = lines.eof() && std::ssize(book) == sections;
  std::erase_if(book, [](const auto& entry) { return entry.second == fence; });
  return whole ? std::optional{book} : std::nullopt;
}

}  // namespace dist::bench
