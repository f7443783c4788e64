// Highway compiles this file once for each instruction set, and picks one at run time.
#include "markov/model/implicit/menu_costs.hpp"

#include <cmath>
#include <mutex>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "markov/model/implicit/menu_costs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dist::markov::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Writes the chunks from the first that has an available action on, and their least costs.
// `lengths` has whole chunks, and 0 for an action that is not offered. Returns the sum of the
// available actions' lengths, or NaN if a cost is NaN or minus infinity.
double write_chunks(std::span<const double> payoffs, std::span<const double> lengths, double sign,
                    double* costs, double* least, Indices& chunks) {
  constexpr std::size_t chunk = MenuCosts::chunk;
  const hn::CappedTag<double, chunk> d;
  const auto never = hn::Set(d, infinity), zero = hn::Zero(d), factor = hn::Set(d, sign);
  auto transitions = zero;
  auto is_valid = hn::Eq(zero, zero);
  std::array<double, chunk> tail{};
  Indices found;
  for (std::size_t first = 0; first < payoffs.size(); first += chunk) {
    const double* given = payoffs.data() + first;
    if (first + chunk > payoffs.size()) {
      std::ranges::copy(payoffs.subspan(first), tail.begin());
      given = tail.data();
    }
    auto lowest = never;
    for (std::size_t lane = 0; lane < chunk; lane += hn::Lanes(d)) {
      const auto length = hn::LoadU(d, lengths.data() + first + lane);
      const auto cost =
          hn::IfThenElse(hn::Gt(length, zero), hn::Mul(factor, hn::LoadU(d, given + lane)), never);
      is_valid = hn::And(is_valid, hn::Gt(cost, hn::Neg(never)));
      transitions = hn::Add(transitions, hn::IfThenElseZero(hn::Lt(cost, never), length));
      lowest = hn::Min(lowest, cost);
      hn::StoreU(cost, d, costs + lane);
    }
    *least = infinity;
    if (!hn::AllFalse(d, hn::Lt(lowest, never))) {
      *least = hn::GetLane(hn::MinOfLanes(d, lowest));
      const auto number = static_cast<Index>(first / chunk);
      found = {found.last == 0 ? number : found.first, number + 1};
    }
    if (found.last == 0) continue;
    costs += chunk;
    ++least;
  }
  chunks = found;
  return hn::AllTrue(d, is_valid) ? hn::GetLane(hn::SumOfLanes(d, transitions)) : NAN;
}

}  // namespace dist::markov::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dist::markov {

HWY_EXPORT(write_chunks);

// The kernel takes as long to clear fresh pages as we take to fill them.
struct MenuCosts::Spare {
  static constexpr std::size_t most_costs = 1 << 22;  // beyond which the memory matters more

  Array<double> exchange(Array<double> given) {
    const std::scoped_lock lock(mutex);
    given.resize(0);
    return std::exchange(costs, std::move(given));
  }

  std::mutex mutex;
  Array<double> costs;
};

MenuCosts::~MenuCosts() {
  if (listed_.capacity() <= Spare::most_costs) spare_->exchange(std::move(listed_));
}

MenuCosts::MenuCosts(const Menus& menus, Sense sense, const Source& source)
    : spare_(source.earlier != nullptr ? source.earlier->spare_ : std::make_shared<Spare>()),
      sign_(sense == Sense::minimize ? 1 : -1),
      first_state_(menus.range().begin),
      has_least_(menus.actions() >= 4 * chunk),
      listed_(spare_->exchange({})) {
  if (!share_one_list(menus, source)) store_each_list(menus, source);
  transitions_ += std::ssize(menus.terminal_states());
  std::fill_n(listed_.extend(chunk), chunk, infinity);
  std::fill_n(least_.extend(chunk), chunk, infinity);
}

MenuCosts::Stored MenuCosts::store(std::span<const double> payoffs,
                                   std::span<const double> lengths) {
  const std::int64_t start = std::ssize(listed_), first_least = std::ssize(least_);
  Indices chunks;
  const double transitions =
      HWY_DYNAMIC_DISPATCH(write_chunks)(payoffs, lengths, sign_, listed_.extend(lengths.size()),
                                         least_.extend(lengths.size() / chunk), chunks);
  const std::int64_t place = start - std::int64_t{chunks.first} * chunk;
  const std::int64_t end = std::int64_t{chunks.last} * chunk;
  listed_.resize(place + (has_least_ ? end : std::min(end, std::ssize(payoffs))));
  least_.resize(has_least_ ? first_least + chunks.size() : 0);
  return {{chunks, place}, transitions};
}

// Declines whatever may have a fault, which store_each_list() then finds.
bool MenuCosts::share_one_list(const Menus& menus, const Source& source) {
  constexpr double largest = std::numeric_limits<double>::max() / 2;
  const auto is_moderate = [](double payoff) { return std::abs(payoff) < largest; };
  const auto is_fine = [&](double x) { return is_moderate(x) || sign_ * x == infinity; };
  if (source.by_state.empty() || !std::ranges::all_of(source.by_state, is_moderate) ||
      !std::ranges::all_of(source.by_action, is_fine))
    return false;
  std::int64_t all = 0;
  for (Index menu = 0; menu < menus.size(); ++menu) {
    std::int64_t transitions = 0;
    for (Index action = 0; const Index distribution : menus.distributions_of(menu)) {
      if (std::isfinite(source.by_action[action++]) && distribution != Menus::none)
        transitions += menus.length_of(distribution);
    }
    if (transitions == 0) return false;
    all += transitions * std::ssize(menus.states_of(menu));
  }
  transitions_ = all;
  by_state_.assign(source.by_state);
  for (double& cost : by_state_) cost *= sign_;
  std::vector<double> offered(menus.actions(), 1.0);
  offered.resize((offered.size() + chunk - 1) / chunk * chunk);
  stretches_.push_back(store(source.by_action, offered).stretch);
  return true;
}

// Menu by menu, which is the order in which a backup reads them.
void MenuCosts::store_each_list(const Menus& menus, const Source& source) {
  std::vector<double> lengths((menus.actions() + std::size_t{chunk} - 1) / chunk * chunk);
  stretches_.resize(menus.range().size());
  for (const Index state : menus.terminal_states()) stretches_[state] = {};
  for (Index menu = 0; menu < menus.size(); ++menu) {
    std::ranges::transform(menus.distributions_of(menu), lengths.begin(), [&](Index distribution) {
      return distribution == Menus::none ? 0 : menus.length_of(distribution);
    });
    for (const Index own : menus.states_of(menu)) {
      const auto state = static_cast<Index>(first_state_ + own);
      const std::span<const double> payoffs = source.payoffs_of(state);
      const Stored stored = store(payoffs, lengths);
      stretches_[own] = stored.stretch;
      if (stored.transitions > 0) {
        transitions_ += static_cast<std::int64_t>(stored.transitions);
        continue;
      }
      fault_ = {state, std::nullopt};
      for (Index action = menus.actions() - 1; action >= 0; --action) {
        if (lengths[action] > 0 && !(sign_ * payoffs[action] > -infinity)) fault_->action = action;
      }
      return;
    }
  }
}

}  // namespace dist::markov
#endif
