#include "markov/service/questions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/text/cells.hpp"
#include "markov/check/multi/multi.hpp"
#include "markov/input/label_set.hpp"
#include "markov/input/prism_file.hpp"
#include "markov/service/exploration.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::problem {
namespace {

using logic::LabelledModel;
using logic::Query;
using markov::Word;

prism::Source model_source(const Settings& settings) {
  if (settings.model_text) return {settings.path, *settings.model_text};
  return prism::read_source(settings.path);
}

std::optional<prism::Source> properties_file(const Settings& settings) {
  if (settings.properties.empty()) return std::nullopt;
  return prism::read_source(settings.properties);
}

std::vector<prism::Property> asked_of(prism::Model& model, const Settings& settings) {
  if (settings.has_policy()) model.assume_policy();
  std::vector<prism::Property> asked = model.properties(settings.property);
  for (prism::Property& property : asked) {
    if (!settings.writes_solution() || !markov::is_front(*property.expr)) continue;
    property.skip(InputError(property.expr->at.text(), "a front has no single policy to write",
                             "pick a point of it, and give one objective a threshold"));
  }
  prism::require_one_to_ask(asked);
  if (!settings.writes_solution() || settings.allows_several_solutions || asked.size() == 1)
    return asked;
  throw InputError(
      settings.properties,
      fmt::format("output.solution is for one property, and {} are asked", asked.size()),
      asked[0].constants.empty() ? "choose one with --property" : "give each constant one value");
}

class PrismQuestions : public Questions {
 public:
  PrismQuestions(Comm& comm, const Settings& settings, const markov::Hooks& hooks)
      : comm_(comm), model_(model_source(settings), properties_file(settings), settings.constants) {
    const prism::Program& program = model_.program();
    properties = asked_of(model_, settings);
    type = program.type;
    extent = fmt::format("{} and {}; its size is known only once it is explored",
                         counted(std::ssize(program.modules), "module"),
                         counted(std::ssize(program.variables), "variable"));
    exploration_.emplace(comm, settings, program, properties, hooks);
  }

  LabelledModel build() override {
    LabelledModel model = exploration_->build();
    const prism::Successors& successors = exploration_->successors();
    if (const auto warning = formats::deadlock_warning(comm_, successors)) warnings = {*warning};
    deadlocks = successors.deadlocks().count;
    for (const int structure : prism::rewards_needed(properties)) {
      if (!check_rewards(structure)) model.rewards.erase(structure);
    }
    return model;
  }

  SolutionOrder solution_order() const override {
    const markov::SortedStates sorted(comm_, exploration_->space());
    const Blocks& blocks = sorted.blocks();
    std::vector<Index> numbers(exploration_->space().graph.states());
    for (Index state = 0; state < std::ssize(numbers); ++state)
      numbers[state] = sorted.number_of(state);
    return {{{blocks.first(comm_.rank()), blocks.first(comm_.rank() + 1)},
             blocks.total(),
             formats::state_names(comm_, model_.program(), sorted)},
            formats::action_names(comm_, exploration_->successors()),
            std::move(numbers)};
  }

 private:
  // Collective. Skips the properties that add up this structure, if any rank found a fault in it.
  bool check_rewards(int structure) {
    const std::map<int, Error>& faults = exploration_->successors().reward_faults();
    try {
      throw_first_error(
          comm_, faults.contains(structure) ? std::optional(faults.at(structure)) : std::nullopt);
      return true;
    } catch (const AgreedError& fault) {
      for (prism::Property& property : properties) {
        if (std::ranges::count(prism::rewards_needed({&property, 1}), structure) > 0)
          property.skip(fault);
      }
      return false;
    }
  }

  Comm& comm_;
  prism::Model model_;
  std::optional<Exploration> exploration_;
};

// The flags that ask a criterion what the query asks about rewards.
std::string criterion_like(const Query& query) {
  if (query.kind == Query::Kind::long_run) return "--criterion average";
  if (query.kind == Query::Kind::reach_reward)
    return "--criterion total, and the target's states as --terminal";
  if (query.duration > 0) return fmt::format("--criterion finite --horizon {}", *query.duration);
  return "--criterion total";
}

formats::StateBlock without_copies(const Instance& instance) {
  formats::StateBlock states = instance.states;
  states.total_states -= std::ssize(instance.ended);
  states.range.end = std::min(states.range.end, states.total_states);
  return states;
}

// Of a model that is read or generated as a matrix.
class MatrixQuestions : public Questions, logic::Origin {
 public:
  MatrixQuestions(Comm& comm, const Settings& settings, Model model, const Poll& poll)
      : settings_(settings), model_(std::move(model)), group_(comm, poll) {
    if (instance_.size.rows == instance_.size.states)
      type = has_rates() ? prism::ModelType::ctmc : prism::ModelType::dtmc;
    extent = counts_of(instance_.size);
    reading = instance_.reading;
    warnings = instance_.warnings;
    deadlocks = std::ranges::count(block_.action, markov::no_action);

    prism::Signature signature{type, number_states()};
    const char* payoff = instance_.natural == markov::Sense::minimize ? "cost" : "reward";
    if (!reading ||
        std::ranges::count(reading->columns, payoff, &formats::TableReading::Column::role) > 0)
      signature.reward_names = {payoff};
    if (!instance_.ended.empty()) signature.unfiltered = formats::end_label;
    agree(comm, [&] {
      signature.has_rates = has_rates();
      prism::Model names(signature, properties_file(settings), settings.constants);
      properties = asked_of(names, settings);
    });
    find_initial_state();
    find_labels();
    check_payoffs(true);
    check_payoffs(false);
    agree(comm, [&] { prism::require_one_to_ask(properties); });
  }

  LabelledModel build() override {
    std::optional<markov::Rates> rates;
    if (has_rates()) {
      graph_.emplace(group_, embedded_chain(block_, instance_.uniform_rate),
                     Numbering::ghosts_last);
      rates = {.exit = graph_->model().rewards[0], .roundings = 4};
    } else {
      graph_.emplace(group_, markov::Block(block_), Numbering::ghosts_last);
    }
    return {.graph = *graph_,
            .whole = instance_.size,
            .origin = *this,
            .initial = std::move(initial_),
            .labels = std::move(labels_),
            .rewards = {{0, block_.payoff}},
            .mean_rewards =
                instance_.has_mean_payoffs ? "an action's payoff depends on the next state" : "",
            .words = words_,
            .variables = variable_,
            .rates = rates};
  }

  SolutionOrder solution_order() const override {
    std::vector<Index> numbers(block_.states(), -1);
    std::iota(numbers.begin(), numbers.begin() + states_.range.size(), block_.first_state);
    return {states_, instance_.actions, std::move(numbers)};
  }

 private:
  bool has_rates() const { return instance_.uniform_rate > 0; }

  std::string describe(Index state) const override {
    return states_.names.shown(block_.first_state + state);
  }

  std::vector<std::string> columns() const override { return {"state"}; }

  void append_cells(std::string& line, Index state) const override {
    formats::append_text_cell(line += ',', states_.names[block_.first_state + state]);
  }

  std::string action_of(Index state, Index transition) override {
    Index row = graph_->first_row[state];
    while (transition >= graph_->transitions_of(row).size())
      transition -= graph_->transitions_of(row++).size();
    return instance_.actions[block_.action[row]];
  }

  std::function<double(Index)> state_rewards(int /*structure*/) override {
    return [this](Index state) { return block_.payoff[block_.first_row[state]]; };
  }

  // Collective. Skips the properties that need rewards of states, or else of steps, if the payoffs
  // cannot serve as such.
  void check_payoffs(bool of_states) {
    const auto needs_them = [&](const Query& query) {
      return of_states ? query.rewards >= 0 && query.kind == Query::Kind::instant
                       : !query.summed_rewards().empty();
    };
    const Query* first = prism::find_query(properties, needs_them);
    if (first == nullptr) return;
    try {
      require_payoffs_for(*first);
    } catch (const AgreedError& fault) {
      for (prism::Property& property : properties) {
        if (prism::find_query({&property, 1}, needs_them) != nullptr) property.skip(fault);
      }
    }
  }

  void require_payoffs_for(const Query& query) {
    const bool of_states = query.kind == Query::Kind::instant;
    agree(group_.comm(), [&] {
      for (Index state = 0; state < block_.states(); ++state) {
        const auto refuse = [&](std::string_view cause, std::string_view remedy) {
          logic::rethrow_in_state(InputError(settings_.path, cause, remedy), describe(state));
        };
        const auto [first, last] = block_.rows_of(state);
        const auto [least, most] =
            std::ranges::minmax(model_.payoffs().subspan(first, last - first));
        if (!of_states && least < 0) {
          refuse(
              fmt::format("the reward of a step is negative ({})", least),
              "properties need rewards of 0 or more; for both signs, ask no property, and give " +
                  criterion_like(query));
        }
        if (of_states && least != most) {
          refuse("I=k needs a reward for each state, and the actions' payoffs differ",
                 "ask for C<=k, which adds up the payoffs of the actions");
        }
      }
    });
  }

  // Collective. Extends a value for each of states_ to the copies, which take their originals'.
  template <class T>
  std::vector<T> with_copies(std::vector<T> values) {
    if (instance_.ended.empty()) return values;
    std::vector<Word> originals;
    for (const Index state : instance_.ended) {
      if (states_.range.contains(state)) originals.push_back(values[state - block_.first_state]);
    }
    originals = allgather_joined(group_.comm(), originals);
    if (std::ssize(values) < block_.states())
      values.insert(values.end(), originals.begin(), originals.end());
    return values;
  }

  // Collective. The variable `state`, unless its values are too large for a formula's integers.
  std::vector<logic::ExprPtr> number_states() {
    constexpr std::int64_t limit = std::int64_t{1} << 52;
    const formats::Names& names = states_.names;
    std::vector<std::optional<std::int64_t>> numbers;
    std::int64_t most = -limit, size = 0;
    for (Index state = block_.first_state; state < states_.range.end; ++state) {
      const bool has_name = names.integers && names.list.size() > 0;
      const auto& number =
          numbers.emplace_back(has_name ? formats::integer_label(names[state]) : state);
      most = std::max(most, number.value_or(most));
      size = std::max(size, std::abs(number.value_or(0)));
    }
    if (group_.any(size >= limit)) return {};
    most = allreduce(group_.comm(), most, Max{});
    words_ = 1;
    // Only the state that a table adds for the end of its episodes has no number for a name.
    for (const auto& number : numbers) variable_.push_back(number.value_or(most + 1) + limit);
    variable_ = with_copies(std::move(variable_));
    return {logic::make({.op = logic::Op::variable,
                         .name = "state",
                         .type = logic::Type::integer,
                         .value = -static_cast<double>(limit),
                         .field = {.mask = ~Word{0}}})};
  }

  void find_initial_state() {
    Index initial = 0;
    if (settings_.initial.empty()) {
      warnings.push_back(
          fmt::format("model.initial is not given, so the first state, {}, is the initial one",
                      allgather_joined(group_.comm(),
                                       states_.range.contains(0) ? states_.names.shown(0) : "")));
    } else {
      initial = find_state(group_.comm(), states_, settings_.initial, "model.initial");
    }
    initial_ = states_where([&](Index state) { return block_.first_state + state == initial; });
  }

  void find_labels() {
    const formats::NameIndex index(states_.names, states_.range);
    const LabelledModel::States goal = find_states(group_.comm(), settings_.path, "goal",
                                                   settings_.goal, states_.names, states_.range);
    const markov::Block rows(block_);
    for (const auto& [name, use] : prism::labels_needed(properties)) {
      const std::optional<Index> named = index.find(name);
      LabelledModel::States& label = labels_[name];
      if (name == "goal" && !settings_.goal.empty()) {
        label = with_copies(goal);
      } else if (name == formats::end_label && !instance_.ended.empty()) {
        label = states_where(
            [&](Index state) { return block_.first_state + state >= states_.total_states - 1; });
      } else if (group_.any(named.has_value())) {
        label.resize(states_.range.size());
        if (named) label[*named] = true;
        label = with_copies(std::move(label));
      } else if (name == "init") {
        label = initial_;
      } else if (name == "deadlock") {
        label = states_where(
            [&](Index state) { return rows.action[rows.first_row[state]] == markov::no_action; });
      } else if (name == "terminal") {
        label = states_where([&](Index state) {
          return rows.is_absorbing(state) &&
                 !rows.any_row(state, [&](Index row) { return rows.cost[row] != 0; });
        });
      } else {
        labels_.erase(name);
      }
    }
    for (prism::Property& property : properties) {
      for (const auto& [name, use] : prism::labels_needed({&property, 1})) {
        if (labels_.contains(name) || property.fault) continue;
        property.skip(InputError(use.text(), fmt::format("there is no state or label \"{}\"", name),
                                 name == "goal" ? "name its states with --goal"
                                                : R"(write a state's name, "init" or "terminal")"));
      }
    }
  }

  LabelledModel::States states_where(const std::function<bool(Index)>& test) const {
    LabelledModel::States states(block_.states());
    for (Index state = 0; state < block_.states(); ++state) states[state] = test(state);
    return states;
  }

  const Settings& settings_;
  Model model_;
  const Instance& instance_ = model_.instance();
  const markov::Model& block_ = model_.block();
  const formats::StateBlock states_ = without_copies(instance_);  // those of a solution
  Group group_;
  std::optional<markov::Subdomain> graph_;
  int words_ = 0;
  std::vector<Word> variable_;
  LabelledModel::States initial_;
  std::map<std::string, LabelledModel::States> labels_;
};

}  // namespace

std::unique_ptr<Questions> read_questions(Comm& comm, const Settings& settings, std::uint64_t seed,
                                          const markov::Hooks& hooks) {
  if (settings.is_prism())
    return agree(comm, [&] { return std::make_unique<PrismQuestions>(comm, settings, hooks); });
  return questions_of(comm, settings, load_model(comm, settings, seed, hooks), hooks);
}

std::unique_ptr<Questions> questions_of(Comm& comm, const Settings& settings, Model model,
                                        const markov::Hooks& hooks) {
  return std::make_unique<MatrixQuestions>(comm, settings, std::move(model), hooks.poll);
}

}  // namespace dist::problem
