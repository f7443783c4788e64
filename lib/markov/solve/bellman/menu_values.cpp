// Highway compiles this file once for each instruction set, and picks one at run time.
#include "markov/solve/bellman/menu_values.hpp"

#include <numeric>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "markov/solve/bellman/menu_values.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::markov::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// For the states of one menu. `ahead` is infinite for actions that it does not offer.
Index best_on_menu(const ImplicitRows& implicit, std::span<const Index> states, const double* ahead,
                   const double* least_ahead, double* best, Index* rows) {
  constexpr Index width = MenuCosts::chunk;
  const hn::CappedTag<double, width> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index actions = implicit.menus->actions();
  const std::int64_t first_state = implicit.menus->range().begin;
  const MenuCosts& costs = *implicit.costs;
  const auto bits_of = [&](auto mask) HWY_ATTR {
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(d, mask, bits.data());
    return bits[0] | std::uint64_t{bits[1]} << 8;
  };
  // The lists are too long for the cache, and the processor cannot tell which parts will be read.
  const auto prefetch = [&](Index state) {
    if (costs.is_shared() || rows[state] < 0) return;
    const double* chosen =
        costs.list_of(first_state + state).costs + (rows[state] - state * actions);
    for (Index step = -width; step <= width; step += 8) __builtin_prefetch(chosen + step);
  };
  constexpr std::size_t look_ahead = 4;
  Index switched = 0, winner = 0;
  for (std::size_t at = 0; at < states.size(); ++at) {
    if (at + look_ahead < states.size()) prefetch(states[at + look_ahead]);
    const Index state = states[at];
    const MenuCosts::List list = costs.list_of(first_state + state);
    const auto own = hn::Set(d, list.own);
    const auto values_at = [&](Index action) HWY_ATTR {
      return hn::Add(hn::Add(own, hn::LoadU(d, list.costs + action)), hn::LoadU(d, ahead + action));
    };
    const auto least_of = [&](Index chunk) HWY_ATTR {
      auto least = values_at(chunk * width);
      for (Index lane = lanes; lane < width; lane += lanes)
        least = hn::Min(least, values_at(chunk * width + lane));
      return hn::GetLane(hn::MinOfLanes(d, least));
    };
    // The state's last choice is a good one to beat, and before it has one, so is its neighbour's.
    const Index guess =
        std::clamp(rows[state] < 0 ? winner : (rows[state] - state * actions) / width,
                   list.chunks.first, list.chunks.last - 1);
    winner = guess;
    double least = least_of(guess);
    for (Index first = list.chunks.first; first < list.chunks.last; first += 64) {
      const Index count = std::min(64, list.chunks.last - first);
      std::uint64_t beaten = 0;
      for (Index k = 0; list.least != nullptr && k < count; k += lanes) {
        const auto bound = hn::Add(hn::Add(own, hn::LoadU(d, list.least + first + k)),
                                   hn::LoadU(d, least_ahead + first + k));
        beaten |= bits_of(hn::Gt(bound, hn::Set(d, least))) << k;
      }
      for (std::uint64_t left = ~beaten & ~0ULL >> (64 - count); left != 0; left &= left - 1) {
        const Index chunk = first + std::countr_zero(left);
        if (chunk == guess) continue;
        const double value = least_of(chunk);
        winner = value < least || (value == least && chunk < winner) ? chunk : winner;
        least = std::min(least, value);
      }
    }

    std::uint64_t equal = 0;
    for (Index lane = 0; lane < width; lane += lanes)
      equal |= bits_of(hn::Eq(values_at(winner * width + lane), hn::Set(d, least))) << lane;
    Index action = winner * width + std::countr_zero(equal);
    if (equal == 0 || !(least < infinity)) {  // the values have overflowed
      for (action = 0; implicit.cost(state, action) == infinity;) ++action;
      least = infinity;
    }
    best[state] = least;
    const Index row = state * actions + action;
    switched += static_cast<Index>(std::exchange(rows[state], row) != row);
  }
  return switched;
}

}  // namespace dist::markov::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::markov {

HWY_EXPORT(best_on_menu);

MenuValues::MenuValues(const Block& block, double discount)
    : block_(block),
      menus_(*block.implicit->menus),
      discount_(discount),
      expectation_(menus_.shock()) {
  const std::size_t chunks = (menus_.actions() - 1) / MenuCosts::chunk + 1;
  ahead_.assign(chunks * MenuCosts::chunk, infinity);
  least_ahead_.assign(chunks + MenuCosts::chunk, infinity);  // a vector may read past the end
}

// Calls visit(states) for each menu, with its discounted expectations in ahead_.
template <class Visit>
void MenuValues::for_each_menu(std::span<const double> values, double if_absent,
                               const Visit& visit) {
  const double* expected = expectation_.of(values).data();
  const double discount = discount_;
  for (Index menu = 0; menu < menus_.size(); ++menu) {
    std::ranges::transform(menus_.distributions_of(menu), ahead_.begin(), [&](Index row) {
      return row == Menus::none ? if_absent : discount * expected[row];
    });
    visit(menus_.states_of(menu));
  }
}

Index MenuValues::find_best(std::span<const double> values, std::span<double> best,
                            std::span<Index> rows) {
  Index switched = 0;
  for_each_menu(values, infinity, [&](std::span<const Index> states) {
    const std::size_t chunks = ahead_.size() / MenuCosts::chunk;
    for (std::size_t chunk = 0; chunks > 1 && chunk < chunks; ++chunk) {
      least_ahead_[chunk] =
          std::ranges::min(std::span(ahead_).subspan(chunk * MenuCosts::chunk, MenuCosts::chunk));
    }
    switched += HWY_DYNAMIC_DISPATCH(best_on_menu)(*block_.implicit, states, ahead_.data(),
                                                   least_ahead_.data(), best.data(), rows.data());
  });
  for (const Index state : menus_.terminal_states()) {
    best[state] = discount_ * values[block_.slot_of(state)];
    rows[state] = block_.first_row[state];
  }
  return switched;
}

void MenuValues::q_values(std::span<const double> values, std::span<double> out) {
  const double sign = block_.cost_sign, worst = sign * infinity;
  const MenuCosts& costs = *block_.implicit->costs;
  for_each_menu(values, worst, [&](std::span<const Index> states) {
    for (const Index state : states) {
      for (Index action = 0; const Index row : block_.rows_of(state)) {
        const double cost = block_.cost.empty()
                                ? sign * costs.cost(block_.first_state + state, action)
                                : block_.cost[row];
        out[row] = cost + ahead_[action++];
      }
    }
  });
  for (const Index state : menus_.terminal_states()) {
    for (const Index row : block_.rows_of(state)) out[row] = worst;
    out[block_.first_row[state]] = discount_ * values[block_.slot_of(state)];
  }
}

void MenuValues::expect(std::span<const double> values, std::span<const double> shares,
                        std::span<double> out) {
  for_each_menu(values, 0, [&](std::span<const Index> states) {
    for (const Index state : states) {
      const std::span own = shares.subspan(block_.first_row[state], menus_.actions());
      out[state] = std::transform_reduce(own.begin(), own.end(), ahead_.begin(), 0.0);
    }
  });
  for (const Index state : menus_.terminal_states())
    out[state] = discount_ * values[block_.slot_of(state)];
}

}  // namespace dist::markov
#endif
