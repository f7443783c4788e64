#include "markov/input/numbering.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "formats/text/cells.hpp"
#include "markov/input/label_set.hpp"
#include "markov/model/builder.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

using Numbers = std::vector<std::int64_t>;

// Sends each label to the rank that is to answer for it, and brings one number back.
class LabelQuery {
 public:
  LabelQuery(Comm& comm, const LabelList& labels, const std::vector<LabelWeight>& seen_weights,
             const std::function<int(Index)>& rank_of)
      : comm_(comm) {
    std::vector<std::string> texts(comm.size());
    std::vector<std::vector<LabelWeight>> seen(comm.size());
    for (Index i = 0; i < labels.size(); ++i) {
      const int rank = asked_.emplace_back(rank_of(i));
      texts[rank].append(labels[i]) += '\n';
      seen[rank].push_back(seen_weights[i]);
    }
    std::string text;
    for (const std::string& part : all_to_all(comm, std::move(texts))) text += part;
    labels_ = LabelList(std::move(text));
    for (const std::vector<LabelWeight>& part : all_to_all(comm, std::move(seen))) {
      seen_weights_.insert(seen_weights_.end(), part.begin(), part.end());
      counts_.push_back(std::ssize(part));
    }
  }

  // What this rank was asked about.
  const LabelList& labels() const { return labels_; }
  const std::vector<LabelWeight>& seen_weights() const { return seen_weights_; }

  // Takes an answer for each of those, and returns one for each label that this rank sent.
  Numbers answer(const Numbers& answers) {
    std::vector<Numbers> outgoing;
    auto next = answers.begin();
    for (const std::int64_t count : counts_) {
      outgoing.emplace_back(next, next + count);
      next += count;
    }
    const std::vector<Numbers> incoming = all_to_all(comm_, std::move(outgoing));
    std::vector<std::size_t> taken(comm_.size());
    Numbers mine;
    for (const int rank : asked_) mine.push_back(incoming[rank][taken[rank]++]);
    return mine;
  }

 private:
  Comm& comm_;
  std::vector<int> asked_;
  LabelList labels_;
  std::vector<LabelWeight> seen_weights_;
  Numbers counts_;
};

// Empty unless every rank's labels are integers.
std::optional<Numbers> integer_values(Comm& comm, const LabelList& labels) {
  Numbers values;
  for (Index i = 0; i < labels.size(); ++i) {
    const std::optional<std::int64_t> value = integer_label(labels[i]);
    if (!value) break;
    values.push_back(*value);
  }
  const std::int32_t words = std::ssize(values) < labels.size();
  return allreduce(comm, words, Max{}) == 0 ? std::optional{std::move(values)} : std::nullopt;
}

// The same for every spelling of a number, and else the label itself.
std::string plain_form(std::string_view label) {
  const bool is_code = label.size() > 1 && label[0] == '0' && label[1] != '.' && label[1] != ',';
  return label[0] <= '9' && !is_code && parse_cell_number(label) ? outline_of(label)
                                                                 : std::string(label);
}

// Two spellings of a number as the text of a LabelList, or nothing if there are none.
std::string two_spellings(const LabelList& labels) {
  LabelSet numbers;
  std::vector<Index> first;
  for (Index i = 0; i < labels.size(); ++i) {
    if (labels[i][0] > '9') continue;
    const Index number = numbers.add(plain_form(labels[i]));
    if (number < std::ssize(first)) {
      return std::string(labels[first[number]]) + '\n' + std::string(labels[i]) + '\n';
    }
    first.push_back(i);
  }
  return "";
}

// Each label's first place on any rank. Its hash picks the rank that compares them.
Numbers first_places(Comm& comm, const LabelList& labels,
                     const std::vector<LabelWeight>& seen_weights, LabelList& spelled_twice) {
  LabelQuery query(comm, labels, seen_weights, [&](Index i) {
    return static_cast<int>((std::hash<std::string>{}(plain_form(labels[i])) >> 32) % comm.size());
  });
  LabelSet distinct;
  Numbers first;
  Numbers answers;
  for (Index i = 0; i < query.labels().size(); ++i) {
    const Index label = distinct.add(query.labels()[i]);
    first.resize(distinct.list().size(), std::numeric_limits<std::int64_t>::max());
    first[label] = std::min(first[label], query.seen_weights()[i].key);
    answers.push_back(label);
  }
  spelled_twice = LabelList(allgather_joined(comm, two_spellings(distinct.list())));
  for (std::int64_t& answer : answers) answer = first[answer];
  return query.answer(answers);
}

Numbers cut_keys(Comm& comm, std::vector<LabelWeight> seen_weights) {
  std::ranges::sort(seen_weights, {}, &LabelWeight::key);
  for (std::size_t i = 1; i < seen_weights.size(); ++i)
    seen_weights[i].weight += seen_weights[i - 1].weight;
  const Range mine =
      seen_weights.empty() ? Range{} : Range{seen_weights.front().key, seen_weights.back().key + 1};
  const Range keys{allreduce(comm, mine.begin, Min{}), allreduce(comm, mine.end, Max{})};
  return cut_by_weight(comm, keys, [&](std::int64_t key) {
    const auto above = std::ranges::lower_bound(seen_weights, key, {}, &LabelWeight::key);
    return above == seen_weights.begin() ? 0 : std::prev(above)->weight;
  });
}

}  // namespace

// One bisection for each cut, all in step: at most 64 small allreduces.
Numbers cut_by_weight(Comm& comm, Range keys,
                      const std::function<std::int64_t(std::int64_t)>& weight_below) {
  const int ranks = comm.size();
  const std::int64_t total = allreduce(comm, weight_below(keys.end), Sum{});
  Numbers low(ranks, keys.begin);
  Numbers high(ranks, keys.end);
  Numbers weights(ranks);
  while (low != high) {
    for (int r = 0; r < ranks; ++r) weights[r] = weight_below(std::midpoint(low[r], high[r]));
    allreduce(comm, std::span(weights), Sum{});
    for (int r = 0; r < ranks; ++r) {
      const std::int64_t middle = std::midpoint(low[r], high[r]);
      if (weights[r] < block_of(total, r, ranks).begin) {
        low[r] = middle + 1;
      } else {
        high[r] = middle;
      }
    }
  }
  low.push_back(keys.end);
  return low;
}

int owner_of(const Numbers& cuts, std::int64_t key) {
  return static_cast<int>(std::ranges::upper_bound(cuts, key) - cuts.begin() - 1);
}

Numbering number_labels(Comm& comm, const LabelList& labels,
                        std::vector<LabelWeight> seen_weights) {
  Numbering result;
  std::optional<Numbers> keys = integer_values(comm, labels);
  result.names.integers = keys.has_value();
  if (!keys) keys = first_places(comm, labels, seen_weights, result.spelled_twice);
  for (Index i = 0; i < labels.size(); ++i) seen_weights[i].key = (*keys)[i];

  const Numbers key_cuts = cut_keys(comm, seen_weights);
  LabelQuery query(comm, labels, seen_weights,
                   [&](Index i) { return owner_of(key_cuts, seen_weights[i].key); });
  const std::vector<LabelWeight>& asked = query.seen_weights();
  std::vector<std::pair<std::int64_t, Index>> by_key;
  by_key.reserve(asked.size());
  for (const LabelWeight& sighting : asked) by_key.emplace_back(sighting.key, by_key.size());
  std::ranges::sort(by_key);

  Numbers answers(asked.size());
  for (std::size_t k = 0; k < by_key.size(); ++k) {
    const auto [key, i] = by_key[k];
    if (k == 0 || key != by_key[k - 1].first) {
      result.names.list.push_back(result.names.spelling(query.labels()[i]));
      result.weights.push_back(0);
    }
    result.weights.back() += asked[i].weight;
    answers[i] = std::ssize(result.weights) - 1;
  }

  result.cuts = {0};
  for (const std::int64_t count : allgather(comm, std::ssize(result.weights))) {
    result.cuts.push_back(result.cuts.back() + count);
  }
  agree(comm, [&] { markov::check_index_limits("", {.states = result.cuts.back()}, comm.size()); });
  result.names.first = static_cast<Index>(result.cuts[comm.rank()]);
  for (std::int64_t& answer : answers) answer += result.names.first;
  const Numbers numbers = query.answer(answers);
  result.numbers.assign(numbers.begin(), numbers.end());
  return result;
}

}  // namespace dist::formats
