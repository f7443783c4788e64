#include "markov/explore/explore.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "formats/text/numbers.hpp"
#include "library/model.hpp"
#include "markov/explore/sorted.hpp"
#include "markov/input/label_set.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

using markov::Word;

// With its sign bit flipped, an integer sorts as a word.
constexpr Word sign_bit = Word{1} << 63;

std::string label_of(std::span<const Word> state) {
  std::string label;
  for (const Word word : state) {
    if (!label.empty()) label += ',';
    formats::append_number(label, static_cast<std::int64_t>(word ^ sign_bit));
  }
  return label;
}

// The caller's step function, as a system to explore.
class StepSystem final : public markov::System, private Choices {
 public:
  StepSystem(std::span<const std::int64_t> start, const Model::Step& step, double worst,
             library::Call& call)
      : start_(start), step_(step), worst_(worst), call_(call), state_(start.size()) {}

  int words() const override { return static_cast<int>(start_.size()); }
  const formats::LabelList& actions() const { return actions_.list(); }

  void initial_states(const std::function<void(const Word*)>& add) override {
    std::vector<Word> packed(start_.size());
    pack(start_, packed.data());
    add(packed.data());
  }

  void expand(const Word* state, markov::Choices& choices) override {
    words_ = {state, start_.size()};
    for (std::size_t i = 0; i < state_.size(); ++i) {
      state_[i] = static_cast<std::int64_t>(state[i] ^ sign_bit);
    }
    out_ = &choices;
    action_.reset();
    has_available_action_ = false;
    call_.call_back([&] {
      step_(state_, *this);
      if (action_ && !has_available_action_) refuse("every action is unavailable");
    });
    end_action();
  }

 private:
  static void pack(std::span<const std::int64_t> state, Word* words) {
    for (const std::int64_t number : state) *words++ = static_cast<Word>(number) ^ sign_bit;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw BadInput(fmt::format("in state ({}), {}", label_of(words_), cause));
  }

  void end_action() {
    if (action_ && payoff_ != worst_) out_->end_choice(*action_, {&payoff_, 1});
  }

  void add_action(std::string_view label, double payoff) override {
    if (label.empty() || label.find('\n') != label.npos)
      refuse("an action's label is not one line");
    end_action();
    action_ = actions_.add(label);
    payoff_ = payoff;
    has_available_action_ = has_available_action_ || payoff != worst_;
  }

  void add_outcome(std::span<const std::int64_t> next_state, double probability) override {
    if (!action_) refuse("an outcome comes before any action");
    if (next_state.size() != start_.size()) {
      refuse(fmt::format("a next state has {} integers, and the start has {}", next_state.size(),
                         start_.size()));
    }
    if (!(probability >= 0)) refuse(fmt::format("a probability is {}", probability));
    if (probability > 0 && payoff_ != worst_) pack(next_state, out_->add(probability));
  }

  std::span<const std::int64_t> start_;
  const Model::Step& step_;
  double worst_;
  library::Call& call_;
  formats::LabelSet actions_;

  std::span<const Word> words_;
  std::vector<std::int64_t> state_;
  markov::Choices* out_ = nullptr;
  std::optional<Index> action_;
  double payoff_ = 0;
  bool has_available_action_ = false;
};

// Collective. Numbers the actions that the ranks met: whole numbers by value, and words
// alphabetically, so that the order does not depend on the rank count.
formats::Names agree_on_actions(Comm& comm, const formats::LabelList& mine, markov::Space& space) {
  const formats::LabelList all(allgather_joined(comm, mine.text()));
  formats::Names names;
  std::vector<std::pair<std::int64_t, std::string_view>> sorted;
  for (Index i = 0; i < all.size(); ++i) {
    const std::optional<std::int64_t> number = formats::integer_label(all[i]);
    const bool is_plain = number && std::to_string(*number) == all[i];
    names.integers = names.integers && is_plain;
    sorted.emplace_back(is_plain ? *number : std::numeric_limits<std::int64_t>::max(), all[i]);
  }
  std::ranges::sort(sorted);
  formats::LabelSet numbered;
  for (const auto& [number, label] : sorted) numbered.add(label);
  names.list = numbered.list();
  std::vector<Index> numbers(mine.size());
  for (Index i = 0; i < mine.size(); ++i) numbers[i] = numbered.add(mine[i]);
  for (Index& action : space.graph.model().action) {
    if (action != markov::no_action) action = numbers[action];
  }
  return names;
}

}  // namespace

Model Model::explore(std::span<const std::int64_t> start, const Step& step, Payoff payoff,
                     const Communicator& comm, const StopCheck& should_stop) {
  library::Call call(should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    Comm& group = ranks.comm();
    const bool costs = payoff == Payoff::cost;
    library::require_same(group, "the start states or the kinds of payoff",
                          fmt::format("{} {}", fmt::join(start, ","), costs));
    if (start.empty()) throw BadInput("a state must have at least one integer");
    StepSystem system(start, step, costs ? INFINITY : -INFINITY, call);
    dist::markov::Space space = dist::markov::explore(
        group, system, {.on_progress = [&](std::int64_t) { throw_if_stop(call.poll()); }});
    const dist::markov::SortedStates sorted(group, space);

    formats::NamedModel model{
        .states = {.first = sorted.blocks().first(group.rank()), .integers = false},
        .actions = agree_on_actions(group, system.actions(), space),
        .objective = costs ? markov::Sense::minimize : markov::Sense::maximize};
    model.initial = sorted.only_initial(group, space);
    for (std::size_t at = 0; at < sorted.states().size(); at += start.size()) {
      model.states.list.push_back(label_of(std::span(sorted.states()).subspan(at, start.size())));
    }
    const Range block{model.states.first, model.states.first + model.states.list.size()};
    model.block =
        to_model(group, std::move(space), sorted, formats::build_options(group, {}, model, block));
    return library::publish(group, problem::take_model(group, std::move(model)), {comm});
  });
}

}  // namespace dist
