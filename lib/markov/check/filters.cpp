#include <fmt/core.h>

#include "base/units.hpp"
#include "markov/check/formulas.hpp"
#include "markov/logic/intervals.hpp"
#include "parallel/collective/allgather.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::markov {
namespace {

// What any filter needs to know of the values in its states.
struct Tally {
  std::int64_t certain = 0, possible = 0;  // states
  Bounds least = exactly(infinity), most = exactly(-infinity), sum = exactly(0);
  Bounds first{};  // in the state that sorts first

  // A state that may not belong can only loosen one end.
  void add(Bounds value, bool belongs) {
    const Bounds term = belongs ? value : hull(value, exactly(0));
    add({belongs ? 1 : 0,
         1,
         {value.low, belongs ? value.high : infinity},
         {belongs ? value.low : -infinity, value.high},
         term});
  }
  void add(const Tally& more) {
    certain += more.certain;
    possible += more.possible;
    least = bounds_of(lesser(pair_of(least), pair_of(more.least)));
    most = bounds_of(greater(pair_of(most), pair_of(more.most)));
    static const logic::Expr addition{.op = logic::Op::add, .type = logic::Type::real};
    sum = apply(addition, sum, more.sum);
  }
};

[[noreturn]] void refuse_filter(const logic::Expr& filter, const std::string& cause,
                                std::string_view remedy) {
  throw AgreedError(InputError(filter.at.text(), cause, remedy));
}

Bounds result_of(const logic::Expr& filter, const Tally& tally) {
  const std::string& name = filter.name;
  if (tally.possible == 0)
    refuse_filter(filter, "no reachable state satisfies the filter", "widen its set of states");
  if (name == "forall") return bounds_of(lesser(pair_of(tally.least), Pair{1, 1}));
  if (name == "exists") return bounds_of(greater(pair_of(tally.most), Pair{0, 0}));
  if (name == "count" || name == "sum") return tally.sum;
  if (name == "min" || name == "argmin") return tally.least;
  if (name == "max" || name == "argmax") return tally.most;
  if (name == "state" && tally.certain > 1) {
    refuse_filter(
        filter,
        fmt::format("the filter needs one state, and {} satisfy it", format_count(tally.certain)),
        "narrow its set of states, or use min, max or avg");
  }
  if (name == "range" && tally.least.high < tally.most.low) {
    refuse_filter(
        filter,
        fmt::format("an answer is one number, and this ranges from about {:.6g} to {:.6g}",
                    tally.least.middle(), tally.most.middle()),
        "ask for its ends with filter(min, ...) and filter(max, ...)");
  }
  if (name == "range" || tally.certain < tally.possible) return {tally.least.low, tally.most.high};
  if (name != "avg") return tally.first;
  return logic::apply({.op = logic::Op::divide, .type = logic::Type::real}, tally.sum,
                      exactly(static_cast<double>(tally.certain)));
}

}  // namespace

Buffer<Bounds> Formulas::apply_filter(const Node& node) const {
  const logic::Expr& filter = *node.expr;
  const Node& property = *node.operands[0];
  const bool is_arg = filter.name.starts_with("arg");
  // Which states attain an extreme is a condition, and so is decided as a guard is.
  const auto property_in = [&](Index state) {
    return is_arg && property.term ? exactly((*property.term)(model_.state(state)))
                                   : value(property, state);
  };

  Tally mine;
  std::vector<Word> first_state(model_.words);
  model_.for_states([&](Index state) {
    const Bounds belongs = this->belongs(node, state);
    if (belongs.high == 0) return;
    const Bounds here = property_in(state);
    require_number(filter, here);
    const std::span words(model_.state(state), model_.words);
    if (mine.possible == 0 || std::ranges::lexicographical_compare(words, first_state)) {
      first_state.assign(words.begin(), words.end());
      mine.first = here;
    }
    mine.add(here, belongs.low != 0);
  });

  Tally all;
  const std::vector<Word> first_states = allgather_joined(comm_, first_state);
  for (std::size_t rank = 0; const Tally& part : allgather(comm_, mine)) {
    const auto words = std::span{first_states}.subspan(rank++ * model_.words, model_.words);
    if (part.possible > 0 &&
        (all.possible == 0 || std::ranges::lexicographical_compare(words, first_state))) {
      first_state.assign(words.begin(), words.end());
      all.first = part.first;
    }
    all.add(part);
  }
  const Bounds result = result_of(filter, all);
  if (!is_arg) return {result};

  // A state attains the extreme for certain if both are exact, or if no other state can.
  Buffer<Bounds> attains(model_.graph.states(), exactly(0));
  std::int64_t candidates = 0;
  model_.for_states([&](Index state) {
    const Bounds belongs = this->belongs(node, state);
    if (belongs.high == 0) return;
    attains[state] = logic::apply({.op = logic::Op::equal}, property_in(state), result);
    attains[state].low *= belongs.low;
    candidates += static_cast<std::int64_t>(attains[state].high);
  });
  if (allreduce(comm_, candidates, Sum{}) == 1 && all.certain > 0)
    std::ranges::replace(attains, logic::undecided, exactly(1));
  return attains;
}

}  // namespace dist::markov
