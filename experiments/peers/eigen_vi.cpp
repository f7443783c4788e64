// The baseline of `./dev bench vi`: value iteration as a textbook has it, on Eigen. Beside it, the
// rate at which our Bellman kernel reads the same model, and at which this core reads memory.
//
// usage: eigen-vi MODEL DISCOUNT CAP_SECONDS; prints one line of JSON.

#include <fmt/core.h>

#include <Eigen/SparseCore>

#include "base/stopwatch.hpp"
#include "markov/input/model_file.hpp"
#include "markov/solve/bellman/bellman.hpp"
#include "parallel/comm/threads.hpp"

namespace {

using namespace dist;

// Stops when discount / (1 - discount) * max|change|, which bounds the error, is 1e-6 of max|V|.
bool iterate_until(const markov::Model& model, double discount, double cap_seconds) {
  const Stopwatch watch;
  const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, Index>> transitions(
      std::ssize(model.first_transition) - 1, model.states(), model.transitions(),
      model.first_transition.data(), model.next_state.data(), model.probability.data());
  const Eigen::Map<const Eigen::VectorXd> costs(model.payoff.data(), model.rows());
  Eigen::VectorXd values = Eigen::VectorXd::Zero(model.states()), q(model.rows());
  while (watch.seconds() < cap_seconds) {
    q = costs;
    if (model.distribution.empty()) {
      q.noalias() += discount * (transitions * values);
    } else {
      q += (discount * (transitions * values)).eval()(model.distribution);
    }
    double change = 0;
    for (Index state = 0; state < model.states(); ++state) {
      const Index first = model.first_row[state];
      const double best = q.segment(first, model.first_row[state + 1] - first).minCoeff();
      change = std::max(change, std::abs(best - values[state]));
      values[state] = best;
    }
    if (discount / (1 - discount) * change <= 1e-6 * values.cwiseAbs().maxCoeff()) return true;
  }
  return false;
}

template <class Work>
double best_seconds(const Work& work) {
  double best = infinity;
  for (int repeat = 0; repeat < 5; ++repeat) {
    const Stopwatch watch;
    work();
    best = std::min(best, watch.seconds());
  }
  return best;
}

// With every action read.
double kernel_bytes_per_second(const markov::Model& model, double discount) {
  const markov::Block block(model);
  markov::Bellman bellman(block, discount);
  const Buffer<double> values(model.states(), 1.0);
  const double bytes = 12.0 * model.transitions() + 12.0 * model.rows() + 32.0 * model.states();
  return bytes / best_seconds([&] { bellman.back_up(block.all_states(), values, {}, 0); });
}

double memory_bytes_per_second() {
  const Buffer<double> numbers(std::size_t{64} << 20, 1.0);
  const Eigen::Map<const Eigen::VectorXd> all(numbers.data(), std::ssize(numbers));
  const Eigen::Index half = all.size() / 2;
  [[maybe_unused]] volatile double sink = 0;
  return 8.0 * all.size() / best_seconds([&] { sink = all.head(half).dot(all.tail(half)); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  Comm comm = solo_comm();
  const markov::Model model = formats::read_model(comm, {.path = argv[1]}).block;
  const double discount = std::stod(argv[2]);
  const Stopwatch watch;
  const bool ended = iterate_until(model, discount, std::stod(argv[3]));
  const double seconds = watch.seconds();
  fmt::print(R"({{"seconds": {}, "ended": {}, "kernel_gbs": {}, "memory_gbs": {}}})", seconds,
             ended, kernel_bytes_per_second(model, discount) / 1e9,
             memory_bytes_per_second() / 1e9);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
