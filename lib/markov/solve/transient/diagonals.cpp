// Highway compiles this file once for each instruction set, and picks one at run time.
#include "markov/solve/transient/diagonals.hpp"

#include "base/random.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "markov/solve/transient/diagonals.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::markov::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void multiply_bands(const Index* first, const Index* last, const Diagonals::Diagonal* diagonals,
                    const Diagonals::Weights* weights, const double* values, double* result) {
  const hn::CappedTag<double, Diagonals::band> d;
  const auto least = hn::Set(d, underflow);
  for (; first != last; ++first, result += Diagonals::band) {
    for (std::size_t lane = 0; lane < Diagonals::band; lane += hn::Lanes(d)) {
      auto sum = hn::Zero(d);
      for (Index k = first[0]; k < first[1]; ++k) {
        sum = hn::MulAdd(hn::Load(d, weights[diagonals[k].weights].data() + lane),
                         hn::LoadU(d, values + diagonals[k].first_slot + lane), sum);
      }
      // Many processors are very slow on subnormal numbers.
      hn::StoreU(hn::IfThenElseZero(hn::Gt(sum, least), sum), d, result + lane);
    }
  }
}

}  // namespace dist::markov::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::markov {

HWY_EXPORT(multiply_bands);

Diagonals::Diagonals(const LiveChain& chain) {
  constexpr int least_moves = 2;  // of a diagonal
  struct Move {
    Index first_slot, lane;
    double weight;
  };
  const auto shortened = [](double weight) {
    return std::bit_cast<double>((std::bit_cast<Word>(weight) + 16) & ~Word{31});
  };
  const Block& graph = chain.moves;
  std::vector<Index> recent(std::bit_ceil<Word>(std::min(graph.states(), 1 << 16)));
  std::vector<Move> moves;
  weights_.push_back({});
  for (Index first = 0; first < graph.states(); first += band) {
    moves.clear();
    Weights staying{};
    for (Index lane = 0; lane < std::min(band, graph.states() - first); ++lane) {
      long double rest = 1.0L - shortened(chain.escape[first + lane]);
      for (const Index k : graph.transitions_of(first + lane)) {
        moves.push_back({graph.next_slot[k] - lane, lane, shortened(graph.probability[k])});
        rest -= moves.back().weight;
      }
      staying[lane] = static_cast<double>(rest);
    }
    diagonals_.push_back({first, number_of(staying, recent)});
    std::ranges::sort(moves, {}, &Move::first_slot);
    for (auto move = moves.begin(), end = move; move != moves.end(); move = end) {
      Weights weights{};
      for (; end != moves.end() && end->first_slot == move->first_slot; ++end)
        weights[end->lane] += end->weight;
      if (end - move >= least_moves) {
        diagonals_.push_back({move->first_slot, number_of(weights, recent)});
      } else {
        strays_.push_back({first + move->lane, move->first_slot + move->lane, move->weight});
      }
    }
    first_diagonal_.push_back(static_cast<Index>(diagonals_.size()));
  }
  strays_.push_back({std::numeric_limits<Index>::max()});
}

Index Diagonals::number_of(const Weights& weights, std::span<Index> recent) {
  Word hash = 0;
  for (const double weight : weights) hash = std::rotl(hash, 23) + std::bit_cast<Word>(weight);
  Index& known = recent[scramble(hash) & (recent.size() - 1)];
  if (weights_[known] != weights) {
    known = static_cast<Index>(weights_.size());
    weights_.push_back(weights);
  }
  return known;
}

void Diagonals::multiply(const double* values, double* result) const {
  constexpr std::int64_t tile = 256;  // bands, whose results stay in the cache for the strays
  const std::int64_t bands = std::ssize(first_diagonal_) - 1;
  const Stray* stray = strays_.data();
  for (std::int64_t first = 0; first < bands; first += tile) {
    const std::int64_t last = std::min(first + tile, bands);
    HWY_DYNAMIC_DISPATCH(multiply_bands)
    (&first_diagonal_[first], &first_diagonal_[last], diagonals_.data(), weights_.data(), values,
     result + first * band);
    for (; stray->state < last * band; ++stray)
      result[stray->state] += stray->weight * values[stray->slot];
  }
}

}  // namespace dist::markov
#endif
