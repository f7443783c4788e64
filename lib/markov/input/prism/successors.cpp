#include "markov/input/prism/successors.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/units.hpp"
#include "markov/input/prism/exact_choice.hpp"

namespace dist::prism {
namespace {

constexpr std::size_t max_transitions_of_a_state = 1 << 24;

[[noreturn]] void refuse_fan_out(const Position& at) {
  fail(at,
       fmt::format("with those that it synchronises with, this command has over {} outcomes",
                   format_count(max_transitions_of_a_state)),
       "let fewer modules draw at the same step");
}

[[noreturn]] void refuse_reward(const RewardSum& sum, const Word* state) {
  const double total = sum.total(state);
  const auto is_to_blame = [&](const Share& share) {
    const double value = evaluate_precisely(*share.expr, state);
    return std::isfinite(total) ? value < 0 : !std::isfinite(value);
  };
  const auto blamed = std::ranges::find_if(sum.shares(), is_to_blame);
  const Position& at = (blamed == sum.shares().end() ? sum.shares()[0] : *blamed).expr->at;
  if (!std::isfinite(total)) {
    fail(at, fmt::format("the reward of a step is {}", total), "keep rewards within float64");
  }
  fail(at, fmt::format("the reward of a step is negative ({})", total),
       "properties need rewards of 0 or more; --criterion total takes both signs");
}

}  // namespace

Successors::Successors(const Program& program, Options options)
    : program_(program),
      options_(std::move(options)),
      terms_(program.words),
      guards_(compile(), terms_),
      enabled_(effects_.size() + rewards_.size()),
      enabled_in_(groups_.size()),
      name_uses_(names_.size()),
      picks_(program.modules.size()),
      payoffs_(options_.rewards.size() + (program.has_rates() ? 1 : 0)),
      sums_(options_.rewards.size()) {
  if (options_.stop) stop_ = terms_.compile(*options_.stop);
  std::size_t most = 1;
  for (const Effects& effects : effects_) most = std::max(most, effects.most_outcomes());
  chances_ = part_chances_ = std::vector<double>(most);
  flips_ = part_flips_ = std::vector<Word>(most * program.words);
}

std::vector<const Expr*> Successors::compile() {
  std::map<std::string, int> number_of{{"", 0}};
  names_ = {"(none)"};
  for (const Synchronisation& one : program_.synchronisations) {
    if (number_of.emplace(one.action, names_.size()).second) names_.push_back(one.action);
  }
  first_command_name_ = static_cast<int>(names_.size());

  std::vector<const Expr*> guards;
  std::map<std::pair<int, std::string>, int> group_with;
  for (int module = 0; module < std::ssize(program_.modules); ++module) {
    const std::vector<Command>& commands = program_.modules[module].commands;
    std::multimap<std::string, std::size_t> by_action;
    for (std::size_t k = 0; k < commands.size(); ++k) by_action.emplace(commands[k].action, k);
    for (const auto& [action, k] : by_action) {
      if (group_with.emplace(std::pair{module, action}, groups_.size()).second)
        groups_.emplace_back();
      group_of_.push_back(static_cast<int>(groups_.size()) - 1);
      effects_.emplace_back(program_, commands[k], terms_);
      shares_globals_ |= !action.empty() && !effects_.back().globals().empty();
      guards.push_back(commands[k].guard.get());
      names_.push_back(fmt::format("{}.{}", program_.modules[module].name, k + 1));
    }
  }
  names_.insert(names_.end(), {"(mixed)", "(deadlock)"});

  for (const Synchronisation& one : program_.synchronisations) {
    std::vector<int> parts;
    parts.reserve(one.parts.size());
    for (const auto& [module, action] : one.parts) parts.push_back(group_with.at({module, action}));
    groups_[parts[0]].leads.push_back(static_cast<int>(moves_.size()));
    moves_.push_back({{parts.begin() + 1, parts.end()}, number_of.at(one.action)});
  }
  for (int kind = 0; kind < std::ssize(options_.rewards); ++kind) {
    for (const RewardItem& item : program_.rewards[options_.rewards[kind]]) {
      if (item.action && !number_of.contains(*item.action)) continue;  // the system hides it
      rewards_.push_back({item.action ? number_of.at(*item.action) : -1, kind,
                          terms_.compile(*item.value, evaluate_precisely), item.value.get()});
      guards.push_back(item.guard.get());
    }
  }
  return guards;
}

void Successors::initial_states(const std::function<void(const Word*)>& add) {
  std::vector<Word> reduced;
  const auto add_reduced = [&](const Word* state) {
    reduced.assign(state, state + program_.words);
    reduction_->apply(reduced);
    add(reduced.data());
  };
  enumerate_initial_states(program_, reduction_ ? add_reduced : add, options_.poll);
}

inline void Successors::find_enabled(const Word* state) {
  ++visit_;
  const auto commands = static_cast<int>(effects_.size());
  const bool has_rates = program_.has_rates();
  int count = 0, enabled_commands = 0, base = 0;
  for (Word set : guards_.evaluate(state)) {
    for (; set != 0; set &= set - 1) {
      const int guard = base + std::countr_zero(set);
      if (guard < commands) {
        if (has_rates && !effects_[guard].can_fire(state)) continue;
        Span& span = enabled_in_[group_of_[guard]];
        span = span.visit == visit_ ? Span{span.first, span.count + 1, visit_}
                                    : Span{count, 1, visit_};
        ++enabled_commands;
      }
      enabled_[count++] = guard;
    }
    base += 64;
  }
  enabled_commands_ = enabled_commands;
  enabled_guards_ = count;
}

// Calls visit(move) for each combination of enabled commands, with the combination in picks_.
template <class Visit>
void Successors::for_each_move(const Visit& visit) {
  for (int leader = 0; leader < enabled_commands_; ++leader) {
    for (const int number : groups_[group_of_[enabled_[leader]]].leads) {
      const Move& move = moves_[number];
      const std::size_t others = move.others.size();
      std::size_t part = 0;
      for (; part < others && enabled_in_[move.others[part]].visit == visit_; ++part) {
        picks_[part + 1] = enabled_in_[move.others[part]].first;
      }
      if (part < others) continue;
      picks_[0] = leader;
      do {
        visit(move);
        for (part = others; part > 0; --part) {
          const Span& span = enabled_in_[move.others[part - 1]];
          if (++picks_[part] < span.first + span.count) break;
          picks_[part] = span.first;
        }
      } while (part > 0);
    }
  }
}

inline bool Successors::is_settled(const Word* state) const {
  try {
    return stop_ && (*stop_)(state) != 0;
  } catch (const InputError&) {
    return false;  // the fault is one property's, and its check meets it again
  }
}

void Successors::expand(const Word* state, markov::Choices& choices) {
  try {
    if (is_settled(state)) return;
    if (program_.has_rates()) {
      program_.words == 1 ? race<1>(state, choices) : race<0>(state, choices);
    } else {
      program_.words == 1 ? expand_as<1>(state, choices) : expand_as<0>(state, choices);
    }
    if (reduction_) reduction_->apply(choices.latest(fired_transitions_));
  } catch (const InputError& error) {
    rethrow_in_state(error, describe(state));
  }
}

template <int fixed_words>
void Successors::expand_as(const Word* state, markov::Choices& choices) {
  find_enabled(state);
  const bool has_rewards = enabled_guards_ > enabled_commands_;
  const auto finish = [&](int name) {
    if (has_rewards) total_rewards(-1, 1, state);
    end_choice(name, choices);
  };
  int count = 0, name = 0;
  fired_transitions_ = 0;
  for_each_move([&](const Move& move) {
    ++count;
    fire<fixed_words>(move, state, choices);
    if (has_rewards) add_rewards(move.action, state);
    name = name_of_move(move);
    if (program_.type == ModelType::mdp) finish(name);
  });

  if (count == 0) {
    stay_in_deadlock(state, choices);
    finish(static_cast<int>(names_.size()) - 1);
  } else if (program_.type == ModelType::dtmc) {
    if (count > 1) {
      choices.scale(1.0 / count);
      for (RewardSum& sum : sums_) sum.divide(count);
      name = static_cast<int>(names_.size()) - 2;
    }
    finish(name);
  }
}

template <int fixed_words>
void Successors::race(const Word* state, markov::Choices& choices) {
  find_enabled(state);
  const bool has_rewards = enabled_guards_ > enabled_commands_;
  const int deadlock = static_cast<int>(names_.size()) - 1, mixed = deadlock - 1;
  int name = deadlock;
  double exit_rate = 0;
  fired_transitions_ = 0;
  for_each_move([&](const Move& move) {
    const std::span<const double> rates = fire<fixed_words>(move, state, choices);
    const double rate = std::accumulate(rates.begin(), rates.end(), 0.0);
    exit_rate += rate;
    if (has_rewards) total_rewards(move.action, rate, state);
    name = name == deadlock ? name_of_move(move) : mixed;
  });
  if (name == deadlock) {
    stay_in_deadlock(state, choices);
  } else {
    choices.scale(1 / exit_rate);
  }
  if (has_rewards) total_rewards(-1, 1, state);
  payoffs_.back() = exit_rate;
  end_choice(name, choices);
}

inline int Successors::name_of_move(const Move& move) const {
  return move.action > 0 ? move.action : first_command_name_ + enabled_[picks_[0]];
}

// Returns the probabilities, or the rates, that it has added.
template <int fixed_words>
std::span<const double> Successors::fire(const Move& move, const Word* state,
                                         markov::Choices& choices) {
  const std::size_t words = fixed_words > 0 ? fixed_words : program_.words;
  if (shares_globals_) require_distinct_globals(move);
  const Effects& leader = effects_[enabled_[picks_[0]]];
  std::size_t count = leader.outcomes<fixed_words>(state, chances_.data(), flips_.data());
  for (std::size_t part = 1; part <= move.others.size(); ++part) {
    const std::size_t ways = effects_[enabled_[picks_[part]]].outcomes<fixed_words>(
        state, part_chances_.data(), part_flips_.data());
    if (count * ways > chances_.size()) {
      if (count * ways > max_transitions_of_a_state) refuse_fan_out(leader.command().at);
      chances_.resize(count * ways);
      flips_.resize(count * ways * words);
    }
    // From the back, so that the outcomes so far are overwritten last.
    for (std::size_t way = ways; way-- > 0;) {
      for (std::size_t k = 0; k < count; ++k) {
        chances_[way * count + k] =
            std::max(chances_[k] * part_chances_[way], markov::least_weight);
        for (std::size_t w = 0; w < words; ++w) {
          flips_[(way * count + k) * words + w] =
              flips_[k * words + w] ^ part_flips_[way * words + w];
        }
      }
    }
    count *= ways;
  }
  fired_transitions_ += count;
  if (fired_transitions_ > max_transitions_of_a_state) refuse_fan_out(leader.command().at);
  for (std::size_t k = 0; k < count; ++k) {
    Word* next = choices.add(chances_[k]);
    for (std::size_t w = 0; w < words; ++w) next[w] = state[w] ^ flips_[k * words + w];
  }
  return {chances_.data(), count};
}

void Successors::stay_in_deadlock(const Word* state, markov::Choices& choices) {
  if (deadlocks_.count++ == 0 ||
      markov::comes_before(state, deadlocks_.first.data(), program_.words))
    deadlocks_.first.assign(state, state + program_.words);
  std::copy_n(state, program_.words, choices.add(1));
}

void Successors::require_distinct_globals(const Move& move) const {
  for (std::size_t part = 1; part <= move.others.size(); ++part) {
    const Effects& later = effects_[enabled_[picks_[part]]];
    for (std::size_t other = 0; other < part; ++other) {
      const Effects& earlier = effects_[enabled_[picks_[other]]];
      const auto both = std::ranges::find_first_of(later.globals(), earlier.globals());
      if (both == later.globals().end()) continue;
      fail(later.command().at,
           fmt::format("this command and that of line {} fire together, and both set the global {}",
                       earlier.command().at.line, program_.variables[*both].name),
           "set it in one of them only");
    }
  }
}

inline void Successors::add_rewards(int action, const Word* state) {
  for (int k = enabled_commands_; k < enabled_guards_; ++k) {
    const Reward& reward = rewards_[enabled_[k] - effects_.size()];
    if (reward.action == action) sums_[reward.kind].add(*reward.expr, reward.value(state));
  }
}

void Successors::reject_reward(std::size_t kind, const Word* state) {
  if (!options_.keep_reward_faults) refuse_reward(sums_[kind], state);
  const int structure = options_.rewards[kind];
  if (reward_faults_.contains(structure)) return;
  try {
    refuse_reward(sums_[kind], state);
  } catch (const InputError& fault) {
    reward_faults_.emplace(structure, in_state(fault, describe(state)));
  }
}

// Adds the action's rewards to those so far, and then pays them all, times the weight.
inline void Successors::total_rewards(int action, double weight, const Word* state) {
  add_rewards(action, state);
  for (std::size_t kind = 0; kind < sums_.size(); ++kind) {
    const double payoff = sums_[kind].total(state);
    if (!std::isfinite(payoff) || (payoff < 0 && !options_.allow_negative_rewards))
      reject_reward(kind, state);
    if (program_.has_rates() && !markov::is_moderate(payoff)) {
      fail(sums_[kind].shares()[0].expr->at, fmt::format("this reward is {:.6g}", payoff),
           "in a ctmc, keep it 0, or from 1e-100 to 1e100 in size");
    }
    payoffs_[kind] += weight * payoff;
    sums_[kind].clear();
  }
}

inline void Successors::end_choice(int name, markov::Choices& choices) {
  Index action = 0;
  if (options_.number_actions) {
    Span& uses = name_uses_[name];
    uses = {0, uses.visit == visit_ ? uses.count + 1 : 0, visit_};
    action = name + uses.count * static_cast<int>(names_.size());
    actions_ = std::max(actions_, action + 1);
  }
  choices.end_choice(action, payoffs_);
  for (double& payoff : payoffs_) payoff = 0;
}

std::optional<std::vector<ExactChoice>> Successors::exact_choices(const Word* state,
                                                                  int structure) {
  const auto kind = std::ranges::find(options_.rewards, structure) - options_.rewards.begin();
  std::vector<ExactChoice> choices;
  bool is_rational = true;
  const auto reward_of = [&](int action) {
    add_rewards(action, state);
    const Exact sum = structure < 0 ? Exact() : sum_exactly(sums_[kind].shares(), state);
    for (RewardSum& one : sums_) one.clear();
    is_rational &= sum.is_rational();
    return sum.fraction;
  };
  const ExactChoice staying{{{{state, state + program_.words}, 1}}};
  if (is_settled(state)) return std::vector{staying};

  find_enabled(state);
  for_each_move([&](const Move& move) {
    ExactChoice& choice = choices.emplace_back(staying);
    for (std::size_t part = 0; part <= move.others.size(); ++part)
      is_rational &= draw(choice, effects_[enabled_[picks_[part]]], program_.has_rates(), state);
    choice.reward = reward_of(move.action);
  });
  for (ExactChoice& choice : std::span{choices}.first(reduction_ ? choices.size() : 0)) {
    for (ExactChoice::Outcome& outcome : choice.outcomes) reduction_->apply(outcome.state);
  }
  if (choices.empty()) choices = {staying};
  if (program_.type != ModelType::mdp) choices = {mixture(choices, program_.has_rates())};
  const mpq_class of_state = reward_of(-1);
  for (ExactChoice& choice : choices) choice.reward += of_state * choice.duration;
  return is_rational ? std::optional(std::move(choices)) : std::nullopt;
}

bool Successors::is_deadlock(const Word* state) {
  find_enabled(state);
  bool can_move = false;
  for_each_move([&](const Move&) { can_move = true; });
  return !can_move;
}

std::string Successors::action_of(const Word* state, Index transition) {
  markov::Model fired;
  Array<Word> next_states;
  markov::Choices choices(program_.words, false, fired, next_states);
  std::vector<int> names;  // of the moves up to that one
  find_enabled(state);
  fired_transitions_ = 0;
  for_each_move([&](const Move& move) {
    if (std::cmp_greater(fired_transitions_, transition)) return;
    fire<0>(move, state, choices);
    names.push_back(name_of_move(move));
  });
  if (names.empty()) return names_.back();
  const auto repeat = program_.type == ModelType::mdp ? std::ranges::count(names, names.back()) : 1;
  return action_name(static_cast<Index>((repeat - 1) * std::ssize(names_) + names.back()));
}

std::string Successors::action_name(Index action) const {
  const auto [repeat, name] = std::div(action, static_cast<int>(names_.size()));
  return repeat == 0 ? names_[name] : fmt::format("{}#{}", names_[name], repeat + 1);
}

}  // namespace dist::prism
