#include "learn/server/train.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "learn/objectives/null_model.hpp"
#include "learn/optimizers/lbfgs.hpp"
#include "learn/server/activity.hpp"
#include "learn/server/check.hpp"
#include "learn/server/cluster.hpp"
#include "learn/server/gap.hpp"
#include "learn/server/prepared.hpp"
#include "learn/server/schedule.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::ps {
namespace {

// An objective this many times that of the start, or of the model without features, has diverged.
constexpr double divergence_ratio = 1e3;
// lbfgs solves most small problems in fewer passes than this. After them it gets a Newton step.
constexpr double passes_before_newton = 10;
// A step that promises this share of the objective may take weights across 0 under l1.
constexpr double leap_share = 0.01;
// From this size on, a round that cannot end the run may go without an assessment.
constexpr std::int64_t least_entries_to_skip = 1'000'000;

// Whether the gaps of sdca's rounds fall more slowly than those of lbfgs tend to.
bool has_slowed(const std::vector<double>& gaps) {
  constexpr std::size_t rounds = 4;
  constexpr double least_fall = 3;
  return gaps.size() >= 2 * rounds && !(gaps.back() < gaps[gaps.size() - 1 - rounds] / least_fall);
}

class Training {
 public:
  Training(Comm& comm, Prepared& data, const Options& options, const Hooks& hooks)
      : comm_(comm),
        options_(options),
        hooks_(hooks),
        roles_(comm.size(), options.servers),
        data_(data),
        setting_(data.setting()),
        meter_(comm, data.sharding()),
        objective_(agree(comm, [&] { return learn::Objective(setting_, options.tolerance); })),
        null_(learn::fit_null_model(setting_)),
        gap_(setting_, objective_, options.tolerance, null_.objective) {}

  // Returns all of the result but the model.
  Result run(const std::optional<Snapshot>& start) {
    if (data_.rows_moved()) decide("redistributed the rows, as the workers' shares were uneven");
    std::optional<Stop> stop = begin(start);
    if (!stop && progress_.method != Method::lbfgs) stop = train_through_servers(start.has_value());
    if (!stop) stop = finish_with_lbfgs();
    if (stop != Stop::converged && stop != Stop::diverged && stop != Stop::interrupted) {
      gap_.settle(weights_);
      if (gap_.is_within_tolerance()) stop = Stop::converged;
    }
    return {.stop = *stop,
            .progress = progress_,
            .objective = gap_.objective(),
            .gap = gap_.relative(),
            .gap_is_proven = gap_.is_proven(),
            .rows = data_.given_rows()};
  }

  learn::Weights take_weights() { return std::move(weights_); }

 private:
  // Whoever sets the protocol's keys wants to see it run.
  bool skips_servers() const {
    const Options usual;
    return options_.tolerance > 0 && options_.staleness == usual.staleness &&
           options_.servers == usual.servers && !options_.batch && !options_.max_updates &&
           options_.straggler.probability == 0 &&
           learn::Lbfgs::is_best_from_the_start(setting_.problem);
  }

  std::optional<Stop> begin(const std::optional<Snapshot>& start) {
    if (start) progress_ = start->progress;
    if (options_.method != Method::automatic) {
      progress_.method = options_.method;
    } else if (progress_.method != Method::lbfgs) {
      progress_.method = skips_servers() ? Method::lbfgs : Method::sdca;
    }

    weights_ = std::move(null_.weights);
    learn::Assessment first{.objective = null_.objective, .gap = null_.objective};
    if (start) {
      weights_ = data_.weights_of(start->model);
    } else if (takes_gradient_steps(progress_.method)) {
      std::ranges::fill(weights_, 0.0);
    }
    if (start || takes_gradient_steps(progress_.method)) first = objective_.assess(weights_);
    if (!std::isfinite(first.objective)) return Stop::diverged;
    ceiling_ = divergence_ratio * std::max(null_.objective, first.objective);
    gap_.set_best(first);
    if (first.gap < first.objective) gap_.add(first, weights_);
    report(first.objective);
    return reason_to_stop();
  }

  std::unique_ptr<learn::Optimizer> make_optimizer(const learn::Batches& batches, bool warm) {
    Buffer<float> by_key;
    by_key.assign(setting_.problem.keys, 0.0F);
    batches.count_touches(by_key);
    learn::Overlap overlap{
        .batches_touching = Buffer<float>(setting_.problem.slots()),
        .batches = setting_.ranks.total(by_key[learn::intercept_key]),
        // With the next pull sent ahead, a worker misses about two updates of each of the others.
        .concurrent_updates = options_.staleness == 0 ? roles_.workers : 2 * roles_.workers - 1};
    setting_.ranks.accumulate(by_key.data(), 1, overlap.batches_touching.data(), 1);
    if (progress_.method == Method::sdca) {
      return learn::make_sdca(setting_, objective_, std::move(overlap), warm);
    }
    const auto make = progress_.method == Method::sgd ? learn::make_sgd : learn::make_adagrad;
    return make(setting_, objective_, std::move(overlap), options_.learning_rate);
  }

  // An assessment costs over half as much as an epoch. A small run can afford its whole curve.
  bool skips_assessments(const Schedule& schedule) const {
    return options_.method == Method::automatic && options_.tolerance > 0 &&
           schedule.clocks_per_round == schedule.clocks_per_epoch &&
           setting_.problem.entries >= least_entries_to_skip;
  }

  // Returns nothing if lbfgs is to take over.
  std::optional<Stop> train_through_servers(bool warm) {
    const learn::Problem& problem = setting_.problem;
    const Schedule schedule(options_, progress_.method, problem.most_rows_of_a_rank);
    learn::Batches batches = agree(comm_, [&] {
      return meter_.computing([&] {
        return learn::Batches(setting_.examples, problem.keys, schedule.clocks_per_epoch,
                              Random(options_.seed + progress_.clocks, comm_.rank()));
      });
    });
    const auto optimizer = meter_.computing([&] { return make_optimizer(batches, warm); });
    Cluster cluster(comm_, options_, data_.sharding(), problem.outputs, *optimizer, batches);
    optimizer->start(weights_, cluster.shard());

    learn::Weights latest(weights_.size());
    std::vector<double> gaps;
    while (true) {
      const Demand demand = run_round(cluster, schedule);
      const bool may_skip = demand == Demand::carry_on && !reason_to_stop();
      if (skips_assessments(schedule) && meter_.computing([&] {
            const double wanted = may_skip ? options_.tolerance * gap_.objective() : HUGE_VAL;
            return optimizer->skip_assessment(cluster.shard(), latest, wanted);
          })) {
        gaps.push_back(gap_.absolute());
        continue;
      }
      const learn::Assessment found =
          meter_.computing([&] { return optimizer->end_round(cluster.shard(), latest); });
      const bool diverged = !(found.objective <= ceiling_) && ceiling_ > 0;
      // The weights of sdca are a by-product of its dual variables, and need not improve each
      // round.
      if (!diverged && (progress_.method != Method::sdca || found.objective <= gap_.objective())) {
        std::swap(weights_, latest);
        gap_.set_best(found);
      }
      if (!diverged) gap_.add(found, weights_);
      if (!diverged && options_.method != Method::automatic) gap_.end_round(weights_);
      report(found.objective);
      if (diverged && options_.method != Method::automatic) return Stop::diverged;
      if (const auto stop = reason_to_stop()) return stop;
      if (const auto stop = obey(demand)) return stop;

      gaps.push_back(gap_.absolute());
      const bool is_slow = options_.tolerance > 0 && has_slowed(gaps);
      if (is_slow) optimizer->accelerate();
      if (diverged || (is_slow && options_.method == Method::automatic)) {
        decide(fmt::format("finishing with lbfgs after epoch {:.0f}", progress_.epochs));
        return std::nullopt;
      }
    }
  }

  // Ends early at a cap, or when the run is to stop.
  Demand run_round(Cluster& cluster, const Schedule& schedule) {
    const auto per_epoch = static_cast<double>(schedule.clocks_per_epoch * roles_.workers);
    const double first_epoch = progress_.epochs;
    const double to_epoch_cap = (static_cast<double>(options_.epochs) - first_epoch) * per_epoch;
    auto updates = static_cast<std::int64_t>(std::min(
        std::ceil(to_epoch_cap), static_cast<double>(schedule.clocks_per_round * roles_.workers)));
    if (options_.max_updates)
      updates = std::min(updates, *options_.max_updates - progress_.updates);

    Demand demand = Demand::carry_on;
    for (std::int64_t done = 0; done < updates && demand != Demand::checkpoint_and_stop;) {
      const std::int64_t stretch = std::min(updates - done, longest_stretch * roles_.workers);
      cluster.run_stretch(stretch, meter_.tally());
      done += stretch;
      progress_.updates += stretch;
      progress_.clocks += stretch / roles_.workers;
      progress_.epochs = first_epoch + static_cast<double>(done) / per_epoch;
      demand = std::max(demand, poll());
    }
    return demand;
  }

  // As long as fits in every rank's memory, which may be below Lbfgs::least_history.
  int affordable_history() {
    const auto free = static_cast<double>(available_memory(comm_.ranks_on_my_node()));
    const double room = std::min(free, options_.lbfgs_bytes.value_or(free));
    int history = learn::Lbfgs::full_history(setting_.problem);
    while (history > 0 && learn::Lbfgs::bytes_needed(setting_.problem, history) > room) --history;
    return allreduce(comm_, history, Min{});
  }

  Stop finish_with_lbfgs() {
    barrier(comm_);  // so that every rank has freed what the servers used
    const int history = affordable_history();
    if (history < learn::Lbfgs::least_history) return Stop::out_of_memory;
    progress_.method = Method::lbfgs;
    if (learn::Lbfgs::is_best_from_the_start(setting_.problem)) gap_.prove_only_to_stop();
    learn::Lbfgs lbfgs =
        meter_.computing([&] { return learn::Lbfgs(setting_, objective_, weights_, history); });
    const double least_wait = std::max(
        passes_before_newton, 2 * learn::Hessian::cost_in_passes(setting_.problem).value_or(0));
    double wait = least_wait;
    double waited = 0;
    bool is_stuck = false;
    bool has_newton_failed = false;  // from these very weights
    while (true) {
      progress_.epochs += 1;
      if (lbfgs.has_moved()) {
        weights_ = lbfgs.weights();
        gap_.set_best(lbfgs.assessment());
        gap_.add(lbfgs.assessment(), weights_);
        has_newton_failed = false;
      }
      if ((++waited >= wait || is_stuck) && !has_newton_failed && !gap_.is_within_tolerance()) {
        wait = meter_.computing([&] { return aim_by_newton(lbfgs); }) ? least_wait : 2 * wait;
        waited = 0;
        has_newton_failed = true;
      }
      report(gap_.objective());
      if (const auto stop = reason_to_stop()) return *stop;
      if (const auto stop = obey(poll())) return *stop;
      is_stuck = !meter_.computing([&] { return lbfgs.advance(); });
      if (is_stuck && has_newton_failed) return Stop::precision_limit;
    }
  }

  // Takes what a Newton step proves, and has lbfgs try it. True if it promises
  // enough to be worth another soon.
  bool aim_by_newton(learn::Lbfgs& lbfgs) {
    // The step does not know where the l1 penalty bends, so it is worth little on ordinary columns.
    const bool has_l1 = setting_.problem.penalty.l1 > 0;
    if (has_l1 && !setting_.problem.block.has_large_columns) return false;
    std::optional<learn::NewtonStep> step = learn::newton_step(setting_, objective_, weights_);
    if (!step) return false;
    gap_.add(*step, weights_);
    lbfgs.aim(std::move(step->move), step->decrement > leap_share * gap_.objective());
    return !has_l1 && step->decrement > std::max(options_.tolerance, 1e-12) * gap_.objective();
  }

  std::optional<Stop> reason_to_stop() const {
    if (gap_.is_within_tolerance()) return Stop::converged;
    if (gap_.is_at_rounding_limit()) return Stop::precision_limit;
    if (progress_.epochs >= static_cast<double>(options_.epochs) - 1e-9) return Stop::epoch_cap;
    if (options_.max_updates && progress_.updates >= *options_.max_updates) return Stop::update_cap;
    return std::nullopt;
  }

  Demand poll() {
    const Demand mine = agree(comm_, hooks_.poll);
    return Demand{allreduce(comm_, static_cast<int>(mine), Max{})};
  }

  std::optional<Stop> obey(Demand demand) {
    if (demand == Demand::carry_on) return std::nullopt;
    const Snapshot snapshot{progress_, data_.model_of(weights_)};
    agree(comm_, [&] { hooks_.save(snapshot); });
    return demand == Demand::checkpoint_and_stop ? std::optional{Stop::interrupted} : std::nullopt;
  }

  void decide(std::string_view decision) {
    agree(comm_, [&] { hooks_.on_decision(decision); });
  }

  void report(double objective) {
    const Activity activity = meter_.collect();
    progress_.max_staleness = std::max(progress_.max_staleness, std::ssize(activity.staleness) - 1);
    agree(comm_, [&] { hooks_.on_round({progress_, objective, gap_.relative(), activity}); });
  }

  Comm& comm_;
  const Options& options_;
  const Hooks& hooks_;
  Roles roles_;
  Prepared& data_;
  learn::Setting setting_;
  ActivityMeter meter_;
  learn::Objective objective_;
  learn::NullModel null_;
  GapTracker gap_;
  Progress progress_;
  learn::Weights weights_;  // the best so far
  double ceiling_ = 0;
};

// Collective.
void require_weighted_rows(Comm& comm, const learn::Examples& examples) {
  const auto weighted = examples.size() - std::ranges::count(examples.row_weights, 0.0);
  if (allreduce<std::int64_t>(comm, weighted, Sum{}) > 0) return;
  throw AgreedError(InputError("", "there is no row with a weight above 0",
                               "add such rows, or correct the weights"));
}

}  // namespace

Result train(Comm& comm, Task task, const Options& options, const Hooks& hooks,
             const std::optional<Snapshot>& start) {
  const int dense_columns = allreduce(comm, task.examples.dense_columns, Max{});
  task.examples.dense_columns = dense_columns;  // a rank without rows need not know them
  require_weighted_rows(comm, task.examples);
  agree(comm, [&] { check_arguments(comm.size(), task, options, start); });
  Prepared data(comm, std::move(task), options);
  Result result;
  learn::Weights weights;
  {
    // Its memory is freed before the model takes any.
    Training training(comm, data, options, hooks);
    result = training.run(start);
    weights = training.take_weights();
  }
  result.model = data.model_of(weights);
  return result;
}

}  // namespace dist::ps
