#include "markov/solve/solver.hpp"

#include "markov/solve/certificates/criteria.hpp"
#include "markov/solve/validate.hpp"
#include "markov/transform/migration.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {

class Solver::Prepared {
 public:
  // `own` is the same model, if the solver may change it.
  Prepared(Comm& comm, std::shared_ptr<const Model> model, Model* own)
      : group_(comm), given_(std::move(model)), own_(own), block_(*given_) {
    validate_model(comm, *given_);
  }

  void set_payoffs(std::span<const double> payoffs) {
    if (given_->implicit) return;  // its rows have their own
    validate_payoffs(group_.comm(), *given_, payoffs);
    const Array<double> moved = migration_ ? migration_->rows_to_new(payoffs) : Array<double>();
    if (migration_) payoffs = moved;
    Array<double>& kept = own_ != nullptr ? own_->payoff : costs_;
    kept.assign(payoffs);
    block_.cost = kept;
    is_negated_ = false;
  }

  Solution solve(const Problem& problem, Options options, const Hooks& hooks,
                 const Snapshot& start) {
    Comm& comm = group_.comm();
    validate_request(comm, *given_, problem, options, start);
    if (problem.criterion == Criterion::finite) {
      options.method = Method::value_iteration;
      options.max_iterations = std::numeric_limits<std::int64_t>::max();
    }
    if (problem.temperature > 0 && options.method != Method::value_iteration)
      options.method = Method::policy_iteration;
    Hooks own_hooks = hooks;
    own_hooks.save = [&](const Snapshot& state) {
      migration_ ? hooks.save({state.iterations, to_given(state.table)}) : hooks.save(state);
    };
    Session session(group_, problem, options, own_hooks, start);
    try {
      if (!layout_ && !migration_ && options.exchange == ExchangeKind::halo) repartition(session);
      turn_payoffs_into_costs(problem.objective);
      connect(block_.exchange_for(options.exchange));
      constexpr std::array criteria{solve_discounted, solve_total, solve_average, solve_finite};
      const auto criterion = problem.temperature > 0 && problem.criterion != Criterion::finite
                                 ? solve_logit
                                 : criteria.at(static_cast<std::size_t>(problem.criterion));
      if (!migration_) return criterion(session, block_);

      const bool has_actions = problem.criterion == Criterion::finite && start.iterations > 0;
      const Table& table = start.table;
      const Snapshot moved{start.iterations,
                           {table.stages, migration_->to_new(table.values, table.stages),
                            migration_->to_new(table.actions, has_actions ? table.stages : 0)}};
      session.start_from(moved);
      Solution solution = criterion(session, block_);
      solution.table = to_given(
          solution.table, problem.criterion == Criterion::average && solution.table.stages > 0);
      solution.witness = migration_->given_number(solution.witness);
      return solution;
    } catch (const AgreedStop&) {
      return session.finish(Stop::interrupted);
    } catch (const AgreedError&) {
      throw;
    } catch (...) {
      // The other ranks are waiting for a message that will never come.
      if (comm.size() > 1) comm.abort(std::current_exception());
      throw;
    }
  }

 private:
  void repartition(Session& session) {
    const auto phase = group_.comm().phase(Profile::Phase::partition);
    auto partition = partition_by_graph(group_, *given_, session.options().thresholds.partition);
    if (!partition) return;
    session.log("renumbering the states by the graph: the given order has many far transitions");
    migration_.emplace(group_.comm(), *given_, std::move(*partition));
    moved_ = migration_->model_of(*given_, block_.cost);
    if (own_ != nullptr) {
      own_->next_state = Array<Index>();
      own_->probability = Array<double>();
    }
    own_ = &moved_;
    block_ = Block(moved_);
  }

  Table to_given(const Table& table, bool has_gains = false) const {
    return {table.stages, migration_->to_given(table.values, table.stages),
            migration_->to_given(table.actions, table.stages),
            migration_->to_given(table.gains, has_gains ? 1 : 0)};
  }

  // The array behind a view of the model's, which is copied first unless the solver may change it.
  template <class T>
  std::span<T> writable(std::span<const T>& view, Array<T> Model::* array, Array<T>& copy) {
    if (own_ != nullptr) return own_->*array;
    if (view.data() != copy.data()) copy.assign(view);
    view = copy;
    return copy;
  }

  void turn_payoffs_into_costs(Sense objective) {
    block_.cost_sign = 1;
    if (is_negated_ == (objective == Sense::maximize)) return;
    for (double& cost : writable(block_.cost, &Model::payoff, costs_)) cost = -cost;
    is_negated_ = !is_negated_;
  }

  void connect(ExchangeKind kind) {
    const auto phase = group_.comm().phase(Profile::Phase::partition);
    if (layout_ && layout_->kind() == kind) return;
    const auto next = [&] { return writable(block_.next_slot, &Model::next_state, slots_); };
    if (layout_ && layout_->is_compact()) {
      for (Index& slot : next()) slot = layout_->state_at(slot);
    }
    layout_.emplace(group_, block_.states(), block_.next_slot, kind);
    if (layout_->is_compact()) layout_->to_slots(next());
    block_.link(*layout_);
  }

  Group group_;
  std::shared_ptr<const Model> given_;
  std::optional<Migration> migration_;
  Model moved_;  // if there was a migration
  Model* own_;   // the model behind the block, if the solver may change it
  Block block_;
  Array<double> costs_;
  Array<Index> slots_;
  bool is_negated_ = false;
  std::optional<Layout> layout_;
};

Solver::Solver(Comm& comm, std::shared_ptr<const Model> model) {
  if (!model) model = std::make_shared<Model>();  // which is refused on all ranks together
  prepared_ = std::make_unique<Prepared>(comm, std::move(model), nullptr);
}

Solver::Solver(Comm& comm, Model model) {
  const auto own = std::make_shared<Model>(std::move(model));
  prepared_ = std::make_unique<Prepared>(comm, own, own.get());
}

Solver::Solver(Solver&&) noexcept = default;
Solver& Solver::operator=(Solver&&) noexcept = default;
Solver::~Solver() = default;

void Solver::set_payoffs(std::span<const double> payoffs) { prepared_->set_payoffs(payoffs); }

Solution Solver::solve(const Problem& problem, const Options& options, const Hooks& hooks,
                       const Snapshot& start) {
  return prepared_->solve(problem, options, hooks, start);
}

Solution solve(Comm& comm, Model model, const Problem& problem, const Options& options,
               const Hooks& hooks, const Snapshot& start) {
  return Solver(comm, std::move(model)).solve(problem, options, hooks, start);
}

std::int64_t memory_needed(const ModelSize& block, std::int64_t total_states,
                           const Problem& problem) {
  const auto states = static_cast<double>(block.states);
  const auto rows = static_cast<double>(block.rows);
  const auto transitions = static_cast<double>(block.transitions);
  const double model = 4 * states + 16 * rows + 12 * transitions;
  const double values =
      60 * states + 16 * std::min(static_cast<double>(total_states), 4 * states + transitions);

  // A policy's matrix is held twice while it grows; the graph is gone before the factors come.
  const double policy = 16 * transitions / std::max(rows, 1.0) * states + 100 * states;
  double work = std::max(policy, 20 * rows + 32 * states);
  if (problem.criterion == Criterion::total) work += model + 24 * transitions;
  if (problem.criterion == Criterion::average) work += 24 * transitions;
  if (problem.criterion == Criterion::finite) {
    work = 2 * 12 * states * static_cast<double>(problem.horizon);  // the stages, and a checkpoint
  }
  return static_cast<std::int64_t>(std::min(model + values + work, 0x1p56));
}

}  // namespace dist::markov
