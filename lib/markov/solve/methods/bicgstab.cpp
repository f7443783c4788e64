#include <Eigen/Core>

#include "base/flush_to_zero.hpp"
#include "markov/solve/methods/evaluator.hpp"
#include "markov/solve/methods/policy_factors.hpp"

namespace dist::markov {
namespace {

// van der Vorst (1992). A step takes two products.
class Bicgstab final : public Evaluator {
 public:
  Bicgstab(Iterate& iterate, std::span<const Index> order, double leak)
      : iterate_(iterate),
        block_(iterate.block()),
        group_(iterate.group()),
        discount_(std::min(iterate.equation().discount, 1 - leak)),
        factors_(block_, order, discount_),
        remote_(block_.slots.count + std::size_t{1}) {
    remote_.back() = 0;
    for (Vector* vector : {&x_, &best_x_, &r_, &shadow_, &p_, &v_, &t_, &upper_solved_}) {
      vector->assign(factors_.length(), 0);
    }
  }

  Outcome evaluate(const Plan& plan) override {
    factors_.factor(iterate_.policy(), plan.relaxation);
    const std::span<double> values = iterate_.values();
    const std::span<const double> change = iterate_.change();

    const std::span<const Index> position = factors_.position();
    const double scale = 1 / plan.width;  // keeps any model within float32's range
    for (std::size_t state = 0; state < values.size(); ++state) {
      t_[position[state]] = static_cast<float>((change[state] - plan.centre) * scale);
    }

    const double tolerance = plan.tolerance * scale;
    const double width = solve(tolerance, plan.most_steps);
    factors_.solve_upper(best_x_, upper_solved_);
    const double mean = group_.sum(view(upper_solved_).sum()) / block_.total_states;
    if (!(width < 1) || !std::isfinite(mean * plan.width)) return {};
    for (std::size_t state = 0; state < values.size(); ++state) {
      values[state] += plan.width * upper_solved_[position[state]];
    }
    const double lost = iterate_.equation().discount - discount_;
    return {true, width <= tolerance, lost > 0 ? lost * width_of(upper_solved_) : 0,
            plan.centre + (1 - discount_) * mean * plan.width};
  }

 private:
  using Vector = Scratch<float>;

  static Eigen::Map<Eigen::VectorXf, Eigen::Aligned16> view(Vector& vector) {
    return {vector.data(), std::ssize(vector)};
  }

  // Calls step(part) for stretches short enough to stay in the first cache, so that several
  // vector operations cost one pass, and adds up the two sums that it returns.
  template <class Step>
  std::array<double, 2> fused(const Step& step) {
    constexpr std::int64_t stretch = 1024;
    double first = 0, second = 0;
    for (std::int64_t at = 0; at < factors_.length(); at += stretch) {
      const std::int64_t count = std::min(stretch, factors_.length() - at);
      const auto [a, b] = step([&](Vector& vector) { return view(vector).segment(at, count); });
      first += a;
      second += b;
    }
    return group_.sum(first, second);
  }

  void multiply(const Vector& in, Vector& out) {
    factors_.solve_upper(in, upper_solved_);
    float* own = remote_.data() + block_.slots.first_own;
    const std::span<const Index> position = factors_.position();
    for (const Index state : iterate_.block().layout->boundary())
      own[state] = upper_solved_[position[state]];
    iterate_.block().layout->share(remote_);
    iterate_.block().allow_stop();
    factors_.finish_product(upper_solved_, remote_, out);
  }

  double width_of(Vector& vector) {
    const auto own = view(vector).head(block_.states());
    Interval range;
    if (own.size() > 0) range = {own.minCoeff(), own.maxCoeff()};
    return iterate_.measure(range).width();
  }

  // Of the residual before preconditioning, which is what the bound will see.
  double true_width() {
    factors_.multiply_lower(r_, t_);
    return width_of(t_);
  }

  // x += size * direction and r -= size * image. Returns r.r and shadow.r.
  std::array<double, 2> move(double size, Vector& direction, Vector& image) {
    return fused([&](const auto& part) {
      part(x_) += static_cast<float>(size) * part(direction);
      part(r_) -= static_cast<float>(size) * part(image);
      return std::pair{part(r_).squaredNorm(), part(shadow_).dot(part(r_))};
    });
  }

  // Solves for the right-hand side in t_, whose width is 1. The residual does not fall
  // steadily, so this leaves the best x seen in best_x_, and returns its residual's width.
  double solve(double tolerance, int most_steps) {
    [[maybe_unused]] const FlushToZero flush;
    factors_.solve_lower(t_, r_);
    view(x_).setZero();
    double rho = restart();

    // The true width costs half a product, so it is computed only once the norm predicts success.
    double width_per_norm = 1 / std::sqrt(rho);
    double least_width = 1;
    const auto is_done = [&](double squared_norm, bool look) {
      const double norm = std::sqrt(squared_norm);
      if (!look && norm * width_per_norm > 1.5 * tolerance) return false;
      if (!std::isfinite(norm)) return true;
      const double width = true_width();
      width_per_norm = width / norm;
      if (width < least_width) best_x_ = x_;
      least_width = std::min(least_width, width);
      return width <= tolerance;
    };

    for (int step = 1, last_hopeful_step = 0; step <= most_steps; ++step) {
      multiply(p_, v_);
      const double alpha = rho / fused([&](const auto& part) {
                             return std::pair{part(shadow_).dot(part(v_)), 0.0F};
                           })[0];
      if (!std::isfinite(alpha)) break;
      if (is_done(move(alpha, p_, v_)[0], false)) return least_width;

      multiply(r_, t_);
      const auto [tr, tt] = fused([&](const auto& part) {
        return std::pair{part(t_).dot(part(r_)), part(t_).squaredNorm()};
      });
      const double omega = tr / tt;
      if (!std::isfinite(omega)) break;
      const auto [squared_norm, next_rho] = move(omega, r_, t_);
      if (is_done(squared_norm, step % 4 == 0)) return least_width;

      // The residual may rise for a while, but one that stays this large this late does not
      // recover.
      constexpr int late = 20, long_enough = 8;
      constexpr double diverged = 100;
      if (width_per_norm * std::sqrt(squared_norm) <= diverged) last_hopeful_step = step;
      if (step >= std::max(late, last_hopeful_step + long_enough)) break;

      // On a chain without cycles, the residual soon leaves the states where the shadow is.
      if (std::abs(next_rho) < 1e-12 * squared_norm || omega == 0) {
        rho = restart();
        continue;
      }
      const auto beta = static_cast<float>(next_rho / rho * alpha / omega);
      view(p_) = view(r_) + beta * (view(p_) - static_cast<float>(omega) * view(v_));
      rho = next_rho;
    }
    is_done(group_.sum(view(r_).squaredNorm()), true);
    return least_width;
  }

  double restart() {
    return fused([&](const auto& part) {
      part(shadow_) = part(r_);
      part(p_) = part(r_);
      return std::pair{part(r_).squaredNorm(), 0.0F};
    })[0];
  }

  Iterate& iterate_;
  const Block& block_;
  Group& group_;
  double discount_;
  PolicyFactors factors_;
  Vector remote_;  // by slot
  Vector x_, best_x_, r_, shadow_, p_, v_, t_, upper_solved_;
};

}  // namespace

std::unique_ptr<Evaluator> make_bicgstab(Iterate& iterate, std::span<const Index> order,
                                         double leak) {
  return std::make_unique<Bicgstab>(iterate, order, leak);
}

}  // namespace dist::markov
