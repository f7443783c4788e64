#include "library/model.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/strings.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

// Asks for the payoff of each offered row.
Buffer<double> ask_payoffs(const problem::Model& model, const library::ActionNumbers& numbers,
                           const library::Table<double>& payoff_of) {
  const markov::Model& offered = *model.dynamics->offered;
  const problem::Instance& instance = model.instance();
  Buffer<double> payoffs(offered.rows());
  for (Index state = 0; state < offered.states(); ++state) {
    for (const Index row : offered.rows_of(state)) {
      const Index action = offered.action[row];
      const double payoff = payoffs[row] =
          action == markov::no_action
              ? 0
              : payoff_of(offered.first_state + state, numbers.number_of(action));
      if (library::is_payoff(payoff, instance.natural)) continue;
      library::refuse_payoff(payoff, instance.natural,
                             instance.states.names.shown(offered.first_state + state),
                             instance.actions.shown(action));
    }
  }
  return payoffs;
}

Model with_checked_table(const Model& given, const library::Table<double>& payoffs) {
  const auto& [description, model] = *Internals::state(given);
  library::Call call;
  return call.run([&] {
    library::Ranks ranks(description->communicator);
    agree(ranks.comm(), [&] { payoffs.check("payoffs", given.states()); });
    return Internals::make<Model>(std::make_shared<Internals::State<Model>>(
        description, with_table(ranks.comm(), call, *description, model, payoffs)));
  });
}

}  // namespace

markov::BuildOptions library::begin_model(Comm& comm, const ModelOptions& options, Range block,
                                          formats::NamedModel& model) {
  const bool has_costs = options.payoff == Payoff::cost;
  require_same(
      comm, "the model's options",
      fmt::format("{} {} {} {}", has_costs, options.rates, options.normalize, options.terminal));
  model.objective = has_costs ? markov::Sense::minimize : markov::Sense::maximize;
  return formats::build_options(
      comm, {.terminal = options.terminal, .normalize = options.normalize}, model, block);
}

problem::Model library::with_table(Comm& comm, Call& call, const Description& description,
                                   const problem::Model& model, const Table<double>& payoffs) {
  const markov::Model& block = model.block();
  markov::Model implicit;
  Buffer<double> listed;
  agree(comm, [&] {
    call.call_back([&] {
      if (block.implicit) {
        implicit = with_costs(block.total_states, block.implicit->menus, model.instance().natural,
                              payoffs, block.implicit->costs.get());
      } else {
        listed = ask_payoffs(model, description.action_numbers, payoffs);
      }
    });
  });
  return block.implicit ? with_block(comm, model, std::move(implicit))
                        : with_payoffs(comm, model, std::move(listed));
}

void library::refuse_payoff(double payoff, markov::Sense objective, std::string_view state,
                            std::string_view action) {
  const bool costs = objective == markov::Sense::minimize;
  throw BadInput(
      fmt::format("the {} for state {}, action {} is {}\n  fix: use a finite number, or {} for "
                  "an unavailable action",
                  costs ? "cost" : "reward", state, action, std::isnan(payoff) ? NAN : payoff,
                  costs ? "inf" : "-inf"));
}

void library::require_same_file(Comm& comm, std::string_view what, const std::string& path) {
  if (comm.size() == 1) return;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (allreduce(comm, error ? 1 : 0, Max{}) == 1) return;
  require_same(comm, what, std::to_string(size));
}

std::string library::label_lines(const formats::StateBlock& block) {
  std::string lines;
  for (auto state = static_cast<Index>(block.range.begin); state < block.range.end; ++state) {
    lines.append(block.names[state]) += '\n';
  }
  return lines;
}

std::vector<std::string> library::labels_in(std::string_view lines) {
  return split(lines.substr(0, lines.size() - 1), '\n');
}

Model library::publish(Comm& comm, problem::Model model, Description known) {
  const problem::Instance& instance = model.instance();
  known.warnings = shared_warnings(comm, instance.warnings);
  known.action_numbers = ActionNumbers(instance.actions);
  Index last = std::max(known.action_numbers.size(), instance.actions.list.size()) - 1;
  for (const Index action : model.block().action) last = std::max(last, action);
  known.actions = allreduce(comm, std::max(known.actions, std::int64_t{last} + 1), Max{});
  return Internals::make<Model>(std::make_shared<Internals::State<Model>>(
      std::make_shared<Description>(std::move(known)), std::move(model)));
}

Model Model::read(const std::string& path, const FileKeys& keys, const Communicator& comm,
                  const StopCheck& should_stop,
                  const std::function<void(std::int64_t)>& on_explored) {
  library::Call call(should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    problem::Settings settings;
    agree(ranks.comm(), [&] {
      config::Schema schema;
      settings.declare(schema);
      library::assign_keys(schema, keys, "the options of solve say how to solve it");
    });
    library::require_same(ranks.comm(), "the keys", fmt::format("{}", keys));
    library::require_same_file(ranks.comm(), "the model's files", path);
    settings.path = path;
    auto hooks = call.hooks<markov::Hooks>();
    if (on_explored)
      hooks.on_progress = [&](std::int64_t states) {
        call.call_back([&] { on_explored(states); });
      };
    return library::publish(ranks.comm(), load_model(ranks.comm(), settings, 0, hooks),
                            {.communicator = comm, .path = path, .goal = settings.goal});
  });
}

Model Model::with_payoff(const PayoffOf& payoff) const {
  return with_checked_table(*this, {payoff, actions()});
}

Model Model::with_payoff(std::span<const Term<double>> payoffs) const {
  return with_checked_table(*this, {payoffs, actions()});
}

std::int64_t Model::states() const { return state_->model.block().total_states; }
std::int64_t Model::actions() const { return state_->description->actions; }
std::int64_t Model::transitions() const { return state_->model.dynamics->transitions; }
const std::vector<std::string>& Model::warnings() const { return state_->description->warnings; }

std::vector<std::string> Model::state_labels() const {
  const std::string lines = library::label_lines(state_->model.instance().states);
  const std::vector<char> all = state_->description->communicator.allgather(std::span(lines));
  return library::labels_in({all.data(), all.size()});
}

std::vector<std::string> Model::action_labels() const {
  return state_->description->action_numbers.labels(state_->model.instance().actions, actions());
}

}  // namespace dist
