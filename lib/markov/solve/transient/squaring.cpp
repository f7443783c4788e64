// The matrix has two more states: the one to which the chain escapes, and a source whose column
// holds the sums. Each square is scaled to be stochastic again, so that its rounding is that of a
// slightly different chain, and does not compound.

#include "markov/solve/transient/squaring.hpp"

#include <Eigen/Core>

namespace dist::markov {
namespace {

// The next term of the exponential series is below 1e-306.
constexpr int series_terms = 170;

struct Weight {
  Index from, to;
  double weight;
};

double mean_steps(const LiveChain& chain, const Passage& passage) {
  return chain.uniform_rate * passage.times.back();
}

// In roundings, of each entry of a square or of the series.
double roundings_of(const LiveChain& chain) {
  return 4.0 * (chain.moves.total_states + 4) +
         2.0 * series_terms * (chain.moves.group().max(chain.moves.longest_row()) + 6);
}

bool needs_long_double(const LiveChain& chain, const Passage& passage) {
  return 0x1p-53 * roundings_of(chain) * 64 * (4 + std::sqrt(mean_steps(chain, passage))) >
         passage.accuracy;
}

template <class Real>
class Squaring {
 public:
  using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Row = Eigen::Array<Real, 1, Eigen::Dynamic>;

  Squaring(const LiveChain& chain, const Passage& passage)
      : chain_(chain), passage_(passage), sink_(chain.moves.total_states), source_(sink_ + 1) {
    const Block& graph = chain.moves;
    for (const Index state : graph.all_states()) {
      const Index from = graph.first_state + state;
      for (const Index k : graph.transitions_of(state))
        step_.push_back({from, graph.state_at(graph.next_slot[k]), graph.probability[k]});
      step_.push_back({from, sink_, chain.escape[state]});
      if (passage.is_sum) step_.push_back({from, source_, passage.start[state]});
    }
    step_ = allgather_joined(graph.comm(), step_);
    start_ =
        allgather_joined(graph.comm(), std::vector(passage.start.begin(), passage.start.end()));
  }

  PassageResult run() {
    const auto times = std::ssize(passage_.times);
    std::vector<long double> whole;
    Row fractions(times);
    for (const double time : passage_.times) {
      const long double steps = static_cast<long double>(chain_.uniform_rate) * time;
      whole.push_back(std::floor(steps));
      fractions[std::ssize(whole) - 1] = static_cast<Real>(steps - whole.back());
    }
    Matrix values = Matrix::Zero(source_ + 1, times);
    if (passage_.is_sum) values.row(source_).setOnes();
    for (Index state = 0; !passage_.is_sum && state < sink_; ++state)
      values.row(state).setConstant(start_[state]);
    values = exponential(values, fractions);

    int levels = 0;
    for (Matrix power; whole.back() > 0; ++levels) {
      power = levels == 0
                  ? exponential(Matrix::Identity(source_ + 1, source_ + 1), Row::Ones(source_ + 1))
                  : product(power, power);
      make_stochastic(power);
      const Matrix later = product(power, values);
      for (Eigen::Index time = 0; time < times; ++time) {
        if (std::fmod(whole[time], 2) == 1) values.col(time) = later.col(time);
        whole[time] = std::floor(whole[time] / 2);
      }
    }
    return result_of(values, levels);
  }

 private:
  // exp(h (P - I)) times each column, for that column's h of at most 1, by Horner's rule.
  Matrix exponential(const Matrix& columns, const Row& lengths) const {
    Eigen::Vector<long double, Eigen::Dynamic> staying;
    staying.setOnes(source_ + 1);
    for (const auto& [from, to, weight] : step_) staying[from] -= to == source_ ? 0 : weight;
    Matrix sum = columns, moved;
    for (int term = series_terms; term > 0; --term) {
      chain_.moves.group().spend(std::ssize(step_) * columns.cols() / 16);
      moved = staying.cast<Real>().asDiagonal() * sum;
      for (const auto& [from, to, weight] : step_) moved.row(from) += Real{weight} * sum.row(to);
      sum = columns + (moved.array().rowwise() * (lengths / static_cast<Real>(term))).matrix();
    }
    return sum.array().rowwise() * lengths.unaryExpr([](Real h) { return std::exp(-h); });
  }

  // In slabs, between which a stop is noticed.
  Matrix product(const Matrix& left, const Matrix& right) const {
    constexpr Eigen::Index slab = 128;
    Matrix result(left.rows(), right.cols());
    for (Eigen::Index first = 0; first < left.rows(); first += slab) {
      const Eigen::Index rows = std::min(slab, left.rows() - first);
      chain_.moves.group().spend(rows * right.size() / 16);
      result.middleRows(first, rows).noalias() = left.middleRows(first, rows) * right;
    }
    return result;
  }

  void make_stochastic(Matrix& power) const {
    for (Index state = 0; state < source_; ++state)
      power.row(state).head(source_) /= power.row(state).head(source_).sum();
    power(source_, source_) = 1;
    // Many processors are very slow on subnormal numbers.
    power = (power.array() > Real{underflow}).select(power, 0);
  }

  PassageResult result_of(const Matrix& values, int levels) const {
    const double error = roundings_ * static_cast<double>(std::numeric_limits<Real>::epsilon()) / 2;
    const double own_error = 2 * (levels + 1) * error + 0x1p-51;
    // The squares' errors fall on half as many steps each, and their roots add up to this.
    PassageResult result{.move_error = 4 * error + 0x1p-56};
    for (Eigen::Index time = 0; time < values.cols(); ++time) {
      for (const Index state : passage_.wanted) {
        const auto value = static_cast<double>(values(chain_.moves.first_state + state, time));
        result.values.push_back({value * (1 - own_error), value * (1 + own_error)});
      }
    }
    return result;
  }

  const LiveChain& chain_;
  const Passage& passage_;
  Index sink_, source_;
  double roundings_ = roundings_of(chain_);
  std::vector<Weight> step_;  // without staying put
  std::vector<double> start_;
};

template <class Real>
PassageResult square_in(const LiveChain& chain, const Passage& passage) {
  Squaring<Real> squaring(chain, passage);
  return chain.moves.group().separately([&] { return squaring.run(); });
}

}  // namespace

PassageResult pass_by_squaring(const LiveChain& chain, const Passage& passage) {
  const auto phase = chain.moves.comm().phase(Profile::Phase::evaluate);
  return needs_long_double(chain, passage) ? square_in<long double>(chain, passage)
                                           : square_in<double>(chain, passage);
}

double cost_of_squaring(const LiveChain& chain, const Passage& passage) {
  const double size = chain.moves.total_states + 2;
  const double moves = chain.moves.group().sum(chain.moves.transitions()) + 4 * size;
  const double a_column =
      2 * series_terms * moves + size * size * std::log2(2 + mean_steps(chain, passage));
  return (size + static_cast<double>(passage.times.size())) * a_column *
         (needs_long_double(chain, passage) ? 12 : 1);
}

}  // namespace dist::markov
