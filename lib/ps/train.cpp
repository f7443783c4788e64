#include "ps/train.hpp"

#include <fmt/core.h>

#include <limits>

#include "collective/agree.hpp"
#include "collective/collective.hpp"
#include "core/machine.hpp"
#include "core/stopwatch.hpp"
#include "learn/lbfgs.hpp"
#include "learn/null_model.hpp"
#include "ps/cluster.hpp"
#include "ps/deal.hpp"
#include "ps/prepared.hpp"
#include "ps/schedule.hpp"

namespace dist::ps {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// An objective this many times that of the start, or of the model without features, has diverged.
constexpr double divergence_ratio = 1e3;
// An optimum below this share of that objective counts as 0, to which no gap can be relative.
constexpr double negligible_share = 1e-9;

// Whether the gaps of sdca's rounds fall more slowly than those of lbfgs tend to.
bool has_slowed(const std::vector<double>& gaps) {
  constexpr std::size_t window = 4;
  return gaps.size() >= 2 * window && !(gaps.back() < gaps[gaps.size() - 1 - window] / 3);
}

class Training {
 public:
  Training(Comm& comm, Task task, const Options& options, const Hooks& hooks)
      : comm_(comm),
        options_(options),
        hooks_(hooks),
        roles_(comm.size(), options.servers),
        data_(comm, roles_, std::move(task)),
        sum_([this](std::span<double> values) {
          const Stopwatch summing;
          allreduce(comm_, values, Sum{});
          summing_seconds_ += summing.seconds();
        }),
        // With the next pull sent ahead, a worker misses about two updates of each of the others.
        setting_{data_.problem(), data_.examples(), sum_,
                 options.staleness == 0 ? roles_.workers : 2 * roles_.workers - 1} {
    if (deal_if_uneven(comm, roles_, data_.examples())) {
      hooks.on_decision("dealt the rows out, since the workers' shares were unlike each other");
    }
  }

  Result run(const std::optional<Snapshot>& start) {
    std::optional<Stop> stop = begin(start);
    if (!stop && progress_.method != Method::lbfgs) stop = train_through_servers(start.has_value());
    if (!stop) stop = finish_in_step();
    return {*stop, data_.model_of(weights_), progress_, objective_, gap(), data_.problem().rows};
  }

 private:
  std::optional<Stop> begin(const std::optional<Snapshot>& start) {
    if (start) progress_ = start->progress;
    if (options_.method != Method::automatic) {
      progress_.method = options_.method;
    } else if (progress_.method != Method::lbfgs) {
      progress_.method = Method::sdca;
    }

    learn::NullModel null = learn::fit_null_model(setting_);
    weights_ = start ? data_.weights_of(start->model) : std::move(null.weights);
    learn::Assessment first{.objective = null.objective, .gap = null.objective};
    if (start || takes_gradient_steps()) {
      if (!start) std::ranges::fill(weights_, 0.0);
      learn::Weights gradient(weights_.size());
      first = assess(data_.problem(), data_.examples(), weights_, gradient, sum_);
    }
    if (!std::isfinite(first.objective)) return Stop::diverged;
    scale_ = null.objective > 0 ? null.objective : first.objective;
    ceiling_ = divergence_ratio * std::max(null.objective, first.objective);
    objective_ = first.objective;
    report(first);
    return reason_to_stop();
  }

  bool takes_gradient_steps() const {
    return progress_.method == Method::sgd || progress_.method == Method::adagrad;
  }

  std::unique_ptr<learn::Optimizer> make_optimizer(const learn::Batches& batches, bool warm) const {
    learn::BatchShares shares;
    shares.assign(data_.problem().keys(), 0.0F);
    batches.count_touches(shares);
    allreduce(comm_, std::span(shares), Sum{});
    const float all = shares[learn::intercept_key];
    for (float& share : shares) share /= all;
    if (!takes_gradient_steps()) return learn::make_sdca(setting_, std::move(shares), warm);
    const auto make = progress_.method == Method::sgd ? learn::make_sgd : learn::make_adagrad;
    return make(setting_, std::move(shares), options_.learning_rate);
  }

  // Returns nothing if lbfgs is to take over.
  std::optional<Stop> train_through_servers(bool warm) {
    const Stopwatch setting_up;
    const Schedule schedule(options_, progress_.method,
                            allreduce(comm_, data_.examples().size(), Max{}));
    learn::Batches batches(data_.examples(), data_.problem().keys(), schedule.clocks_per_epoch,
                           Random(options_.seed + progress_.clocks, comm_.rank()));
    const std::unique_ptr<learn::Optimizer> optimizer = make_optimizer(batches, warm);
    Cluster cluster(comm_, options_, data_.problem(), *optimizer, batches);
    optimizer->start(weights_, cluster.table());
    tally_.compute_seconds += setting_up.seconds();

    learn::Weights latest(weights_.size());
    std::vector<double> gaps;
    while (true) {
      const Demand demand = run_round(cluster, schedule);
      const learn::Assessment found =
          computing([&] { return optimizer->end_round(cluster.table(), latest); });
      const bool diverged = !(found.objective <= ceiling_) && ceiling_ > 0;
      // The weights of sdca are a by-product of its dual variables, and need not improve each
      // round.
      if (!diverged && (takes_gradient_steps() || found.objective <= objective_)) {
        std::swap(weights_, latest);
        objective_ = found.objective;
      }
      report(found);
      if (diverged && options_.method != Method::automatic) return Stop::diverged;
      if (const auto stop = reason_to_stop()) return stop;
      if (const auto stop = obey(demand)) return stop;

      gaps.push_back(objective_ - lower_bound_);
      if (diverged ||
          (options_.method == Method::automatic && options_.tolerance > 0 && has_slowed(gaps))) {
        hooks_.on_decision(
            fmt::format("finishing with lbfgs after epoch {:.0f}", progress_.epochs));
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
      cluster.run_stretch(stretch, tally_);
      done += stretch;
      progress_.updates += stretch;
      progress_.clocks += stretch / roles_.workers;
      progress_.epochs = first_epoch + static_cast<double>(done) / per_epoch;
      demand = std::max(demand, poll());
    }
    return demand;
  }

  Stop finish_in_step() {
    progress_.method = Method::lbfgs;
    const Range block = block_of(std::ssize(weights_), comm_.rank(), comm_.size());
    agree(comm_, [&] {
      require_memory(learn::Lbfgs::bytes_needed(std::ssize(weights_), block), "the lbfgs optimiser",
                     comm_.ranks_on_my_node());
    });
    learn::Lbfgs lbfgs = computing([&] { return learn::Lbfgs(setting_, weights_, block); });
    while (true) {
      progress_.epochs += 1;
      weights_ = lbfgs.weights();
      objective_ = lbfgs.assessment().objective;
      report(lbfgs.assessment());
      if (const auto stop = reason_to_stop()) return *stop;
      if (const auto stop = obey(poll())) return *stop;
      if (!computing([&] { return lbfgs.advance(); })) return Stop::precision_limit;
    }
  }

  // Counts the step's time as computing, except for its sums over the ranks.
  template <class Step>
  std::invoke_result_t<Step> computing(const Step& step) {
    const Stopwatch clock;
    summing_seconds_ = 0;
    auto result = step();
    tally_.compute_seconds += clock.seconds() - summing_seconds_;
    return result;
  }

  double gap() const {
    const double optimum = std::max(lower_bound_, negligible_share * scale_);
    const double excess = std::max(objective_ - lower_bound_, 0.0);
    if (excess == 0) return 0;
    return lower_bound_ > 0 || excess <= optimum ? excess / optimum : infinity;
  }

  std::optional<Stop> reason_to_stop() const {
    if (options_.tolerance > 0 && gap() <= options_.tolerance) return Stop::converged;
    if (progress_.epochs >= static_cast<double>(options_.epochs) - 1e-9) return Stop::epoch_cap;
    if (options_.max_updates && progress_.updates >= *options_.max_updates) return Stop::update_cap;
    return std::nullopt;
  }

  Demand poll() { return Demand{allreduce(comm_, static_cast<int>(hooks_.poll()), Max{})}; }

  std::optional<Stop> obey(Demand demand) {
    if (demand != Demand::carry_on) hooks_.save({progress_, data_.model_of(weights_)});
    return demand == Demand::checkpoint_and_stop ? std::optional{Stop::interrupted} : std::nullopt;
  }

  void report(const learn::Assessment& found) {
    // An objective below an earlier estimate of the optimum shows that estimate to be wrong.
    if (objective_ < lower_bound_) lower_bound_ = 0;
    if (found.objective <= ceiling_) {
      lower_bound_ = std::max(lower_bound_, found.objective - found.gap);
    }
    Activity activity = collect_activity();
    progress_.max_staleness = std::max(progress_.max_staleness, std::ssize(activity.staleness) - 1);
    hooks_.on_round({progress_, found.objective, gap(), std::move(activity)});
    since_report_.restart();
  }

  Activity collect_activity() {
    WorkerTally tally = std::exchange(tally_, {});
    sum_(tally.reads_by_staleness);
    const double idle = since_report_.seconds() - tally.compute_seconds - tally.sleep_seconds;
    const std::int64_t before = std::exchange(bytes_sent_, comm_.bytes_sent());
    const std::array mine{tally.compute_seconds, std::max(idle, 0.0), tally.sleep_seconds,
                          static_cast<double>(bytes_sent_ - before)};
    Activity activity;
    for (const auto [compute, wait, sleep, bytes] : allgather(comm_, mine)) {
      activity.compute_seconds.push_back(compute);
      activity.wait_seconds.push_back(wait);
      activity.sleep_seconds.push_back(sleep);
      activity.bytes_sent.push_back(bytes);
    }
    auto& reads = activity.staleness;
    reads.assign(tally.reads_by_staleness.begin(), tally.reads_by_staleness.end());
    while (!reads.empty() && reads.back() == 0) reads.pop_back();
    return activity;
  }

  Comm& comm_;
  const Options& options_;
  const Hooks& hooks_;
  Roles roles_;
  Prepared data_;
  double summing_seconds_ = 0;
  learn::SumOverRanks sum_;
  learn::Setting setting_;

  Progress progress_;
  learn::Weights weights_;
  double objective_ = infinity;  // of weights_
  double lower_bound_ = 0;       // on the optimum
  double scale_ = 0;
  double ceiling_ = 0;

  WorkerTally tally_;
  Stopwatch since_report_;
  std::int64_t bytes_sent_ = comm_.bytes_sent();
};

}  // namespace

Result train(Comm& comm, Task task, const Options& options, const Hooks& hooks,
             const std::optional<Snapshot>& start) {
  return Training(comm, std::move(task), options, hooks).run(start);
}

}  // namespace dist::ps
