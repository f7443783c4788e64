// Nothing here is negative, so every rounding error is relative to its value.
//
// The steps that are not taken are bounded in two ways. No later value leaves the range of the
// present ones. And if a step has multiplied each value by a factor from a to b, so does every
// later one, since P keeps the order of vectors. The second also settles a chain that decays
// slowly.

#include "markov/solve/transient/uniformisation.hpp"

#include "base/random.hpp"
#include "markov/solve/progress.hpp"

namespace dist::markov {
namespace {

// The Poisson weights of one time, up to a common factor, from the first that is not negligible.
struct Poisson {
  long double mean;
  // By Chernoff's bound, all earlier weights are below 1e-313 together.
  long double first = std::max(std::floor(mean - 38 * std::sqrt(mean)), 0.0L);
  long double weight = 0, total = 0;
  bool is_done = false;

  void advance_to(long double count) {
    weight = count > first ? weight * mean / count
             : count == 0  ? std::exp(-mean)
                           : std::exp(count - mean + count * std::log(mean / count));
    total += weight;
  }

  // The mean of factor^m, or of the sum of the powers before that, for the m steps that follow the
  // first `taken`. Those must be fewer than half of mean * factor, and than `first`.
  double growth(long double factor, long double taken, bool is_sum) const {
    const long double loss = 1 - factor;
    const long double exponent = -taken * std::log1p(-loss) - mean * loss;
    if (!is_sum) return static_cast<double>(std::exp(exponent));
    return static_cast<double>(loss == 0 ? mean - taken : -std::expm1(exponent) / loss);
  }
};

// What the latest step says of all later ones.
struct Trend {
  Interval values, factors;
};

class Uniformisation {
 public:
  Uniformisation(const LiveChain& chain, const Diagonals& step, const Passage& passage,
                 SolverContext& context)
      : chain_(chain),
        group_(chain.moves.group()),
        step_(step),
        passage_(passage),
        context_(context),
        rounding_(rounding_of_a_step(chain)),
        has_escape_(group_.any(std::ranges::any_of(chain.escape, [](double p) { return p > 0; }))),
        work_(1 + static_cast<std::int64_t>(group_.max(static_cast<double>(step.cost())))),
        both_(2 * padded(), 0),
        values_(&both_[Diagonals::band], chain.moves.slots.count),
        earlier_(&both_[padded() + Diagonals::band], chain.moves.slots.count),
        sums_(passage.wanted.size(), 0),
        mixtures_(passage.times.size() * passage.wanted.size(), 0),
        results_(mixtures_.size()) {
    std::ranges::copy(passage.start, values_.begin());
    for (const double time : passage.times)
      weights_.push_back({static_cast<long double>(chain.uniform_rate) * time});
  }

  std::optional<PassageResult> run(const Equations& equations, double most_steps) && {
    const auto work = [&] { take_steps(most_steps); };
    context_.progress != nullptr ? keeping_steps(equations, work) : work();
    if (done_ < weights_.size()) return std::nullopt;
    return PassageResult{std::move(results_), Diagonals::move_error};
  }

 private:
  std::size_t padded() const {
    return std::size_t{Diagonals::band} * (chain_.moves.slots.count / Diagonals::band + 3);
  }

  // A checkpoint holds the values and the sums, as they were before any time needed more.
  void keeping_steps(const Equations& equations, const std::function<void()>& work) {
    Buffer<Bounds> kept(equations.graph.slots.count, exactly(0));
    std::vector<std::uint8_t> is_live(equations.graph.states());
    for (const Index state : chain_.states) is_live[state] = 1;
    std::int64_t kept_steps = 0;
    keep_ = [&] {
      for (std::size_t k = 0; k < chain_.states.size(); ++k)
        kept[chain_.states[k]].low = values_[k];
      for (std::size_t k = 0; k < sums_.size(); ++k)
        kept[chain_.states[passage_.wanted[k]]].high = sums_[k];
      kept_steps = taken_;
    };
    keep_();
    const auto wanted = static_cast<Word>(group_.sum(static_cast<double>(sums_.size())));
    const Word name =
        scramble(std::bit_cast<Word>(passage_.times[0])) + 2 * wanted + (passage_.is_sum ? 1 : 0);
    context_.progress->run({.graph = equations.graph, .values = kept}, is_live,
                           static_cast<std::int64_t>(scramble(name) >> 1), kept_steps, context_,
                           [&] {
                             for (std::size_t k = 0; k < chain_.states.size(); ++k)
                               values_[k] = kept[chain_.states[k]].low;
                             for (std::size_t k = 0; k < sums_.size(); ++k)
                               sums_[k] = kept[chain_.states[passage_.wanted[k]]].high;
                             taken_ = kept_steps;
                             keeping_work(context_, [&] { keep_(); }, work);
                           });
  }

  void take_steps(double most_steps) {
    const double longest_gap = 8 + std::sqrt(static_cast<double>(weights_.back().mean)) / 2;
    for (std::int64_t review = taken_ + 8; done_ < weights_.size();) {
      mix();
      chain_.moves.layout->share(values_);
      step_.multiply(values_.data(), earlier_.data());
      std::swap(values_, earlier_);
      ++taken_;
      context_.sweeps += group_.comm().rank() == 0 ? 1 : 0;
      if (taken_ == review) {
        finish_settled_times();
        if (static_cast<double>(taken_) > most_steps) return;
        review +=
            16 + static_cast<std::int64_t>(std::min(static_cast<double>(taken_) / 32, longest_gap));
      }
      group_.allow_stop(work_);
    }
  }

  void mix() {
    const std::span<const Index> wanted = passage_.wanted;
    const auto count = static_cast<long double>(taken_);
    if (count >= weights_[0].first) std::exchange(keep_, [] {})();
    for (std::size_t time = done_; time < weights_.size() && weights_[time].first <= count;
         ++time) {
      if (weights_[time].is_done) continue;
      weights_[time].advance_to(count);
      const auto weight = static_cast<double>(weights_[time].weight);
      if (weight < underflow) continue;
      double* mixture = mixtures_.data() + time * wanted.size();
      for (std::size_t k = 0; k < wanted.size(); ++k)
        mixture[k] += weight * (passage_.is_sum ? sums_[k] : values_[wanted[k]]);
    }
    if (!passage_.is_sum) return;
    for (std::size_t k = 0; k < wanted.size(); ++k) sums_[k] += values_[wanted[k]];
  }

  // Collective. What lies near `underflow` is left to the absolute error.
  Trend trend() {
    Trend trend;
    for (const Index state : chain_.moves.all_states()) {
      const double now = values_[state], before = earlier_[state];
      trend.values = hull(trend.values, {now, now});
      if (now > underflow || before > underflow)
        trend.factors = hull(trend.factors, {now / before, now / before});
    }
    trend = {group_.hull(trend.values), group_.hull(trend.factors)};
    if (has_escape_) trend.values.low = 0;
    if (trend.factors.low > trend.factors.high) trend.factors = {0, 1};
    trend.factors = {trend.factors.low * (1 - rounding_), trend.factors.high * (1 + rounding_)};
    return trend;
  }

  // Collective.
  void finish_settled_times() {
    const Trend now = trend();
    // More steps would lose as much in rounding as they gain.
    const bool is_at_rounding = now.factors.high - now.factors.low < 4 * rounding_;
    std::vector<int> is_done(weights_.size() - done_);
    for (std::size_t time = done_; time < weights_.size(); ++time) {
      const Poisson& poisson = weights_[time];
      const bool is_early = taken_ < poisson.first && taken_ < poisson.mean / 4;
      is_done[time - done_] =
          poisson.is_done ||
          (is_early ? bound_early(time, now) || (is_at_rounding && now.factors.low > 0.5)
                    : taken_ > poisson.mean && bound_late(time, now));
    }
    allreduce(group_.comm(), std::span{is_done}, Min{});
    for (std::size_t time = done_; time < weights_.size(); ++time) {
      if (is_done[time - done_] != 0 && !std::exchange(weights_[time].is_done, true)) widen(time);
    }
    while (done_ < weights_.size() && weights_[done_].is_done) ++done_;
  }

  // Writes bounds(k) for each wanted state, and returns whether all are narrow enough.
  template <class Rule>
  bool write_results(std::size_t time, const Rule& bounds) {
    bool is_narrow = true;
    for (std::size_t k = 0; k < sums_.size(); ++k) {
      const Bounds value = results_[time * sums_.size() + k] = bounds(k);
      is_narrow &= value.high - value.low <= passage_.accuracy * value.low + underflow;
    }
    return is_narrow;
  }

  // Before any weight that counts.
  bool bound_early(std::size_t time, const Trend& now) {
    const Poisson& poisson = weights_[time];
    const auto growth = [&](double factor) {
      return poisson.growth(factor, taken_, passage_.is_sum);
    };
    const Pair by_range = growth(1) * Pair{now.values.low, now.values.high};
    const double least = now.factors.low > 0.5 ? growth(std::min(now.factors.low, 1.0)) : 0;
    const bool has_most = (now.factors.high - 1) * poisson.mean < 1;
    const double most = has_most ? growth(std::max(now.factors.high, 0.5)) : 0;
    return write_results(time, [&](std::size_t k) {
      const double value = values_[passage_.wanted[k]];
      return Bounds{sums_[k] + std::max(by_range[0], least * value),
                    sums_[k] + (has_most ? std::min(by_range[1], most * value) : by_range[1])};
    });
  }

  // Past the mean, the weights fall faster than a geometric series.
  bool bound_late(std::size_t time, const Trend& now) {
    const Poisson& poisson = weights_[time];
    const long double fall = poisson.mean / (taken_ + 1);
    const long double tail = poisson.weight * poisson.mean / taken_ / (1 - fall);
    const auto lower = static_cast<double>(1 / (poisson.total + tail)),
               upper = static_cast<double>(1 / poisson.total), rest = static_cast<double>(tail),
               unseen = static_cast<double>(tail * now.values.high *
                                            (passage_.is_sum ? fall / (1 - fall) : 1));
    return write_results(time, [&](std::size_t k) {
      const double mixture = mixtures_[time * sums_.size() + k];
      return Bounds{mixture * lower, (mixture + rest * sums_[k] + unseen) * upper};
    });
  }

  // The exponent of a growth is within 2^-60 of its size, which is below 800 where it counts.
  void widen(std::size_t time) {
    const double error = std::expm1(rounding_ * static_cast<double>(taken_ + 16));
    for (Bounds& value : std::span{results_}.subspan(time * sums_.size(), sums_.size()))
      value = {value.low * (1 - error), value.high * (1 + error)};
  }

  const LiveChain& chain_;
  Group& group_;
  const Diagonals& step_;
  const Passage& passage_;
  SolverContext& context_;
  double rounding_;
  bool has_escape_;
  std::int64_t work_;

  std::int64_t taken_ = 0;
  Buffer<double> both_;
  std::span<double> values_, earlier_;  // after the steps taken, and one step before
  Buffer<double> sums_;                 // of the wanted states' earlier values, under is_sum
  std::vector<Poisson> weights_;        // for each time
  std::size_t done_ = 0;                // the first time that is not
  Buffer<double> mixtures_;             // for each time and wanted state
  std::vector<Bounds> results_;         // likewise
  std::function<void()> keep_ = [] {};
};

}  // namespace

// A product and a sum for each move; the chance of staying; a sum and a mixture of the results.
double rounding_of_a_step(const LiveChain& chain) {
  return 0x1p-53 * 1.125 * (chain.moves.group().max(chain.moves.longest_row()) + 6);
}

std::optional<PassageResult> pass_by_steps(const Equations& equations, const LiveChain& chain,
                                           const Diagonals& step, const Passage& passage,
                                           double most_steps, SolverContext& context) {
  const auto phase = equations.graph.comm().phase(Profile::Phase::sweep);
  return Uniformisation(chain, step, passage, context).run(equations, most_steps);
}

}  // namespace dist::markov
