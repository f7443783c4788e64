#include "markov/solve/linear/shared_factors.hpp"

#include "markov/solve/linear/route.hpp"
#include "markov/solve/linear/row_scatter.hpp"
#include "markov/solve/linear/shared_front.hpp"
#include "markov/solve/linear/teams.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::linear {
namespace {

// Where a value is in an ascending list, or -1.
Index place_in(std::span<const Index> list, Index value) {
  const auto found = std::ranges::lower_bound(list, value);
  return found != list.end() && *found == value ? static_cast<Index>(found - list.begin()) : -1;
}

// A rank's *home* vector has the rows of its subtree, and then the pivots of each level it leads.
template <class Real>
class SharedFactors final : public Multifrontal {
 public:
  SharedFactors(Group& group, Teams teams) : group_(group), teams_(std::move(teams)) {
    if (teams_.subtree)
      subtree_ = make_multifrontal<Real>(group.alone(), *std::move(teams_.subtree));
    for (Teams::Level& level : teams_.levels) {
      fronts_.emplace_back(*level.team, FrontShape{std::ssize(level.positions), level.pivots});
      xs_.emplace_back(level.positions.size());
    }
    entries_.resize(fronts_.size());
    first_at_home_.resize(fronts_.size());
    // A leader's stretches ascend from its subtree to its highest level.
    std::vector<Index> sizes(group.comm().size()), shifts;
    const auto rows = static_cast<Index>(group.sum(std::ssize(teams_.position)));
    for (std::size_t k = 0; k < teams_.stretches.size(); ++k) {
      const auto [first, rank, level] = teams_.stretches[k];
      if (rank == group.comm().rank() && level >= 0) first_at_home_[level] = sizes[rank];
      shifts.push_back(sizes[rank] - first);
      sizes[rank] +=
          (k + 1 < teams_.stretches.size() ? teams_.stretches[k + 1].first : rows) - first;
    }
    home_.resize(sizes[group.comm().rank()]);
    route_.emplace(group.comm(), static_cast<Index>(teams_.position.size()), [&](Index row) {
      const Index position = teams_.position[row];
      const std::size_t k = stretch_of(position);
      return Route::Place{teams_.stretches[k].rank, position + shifts[k]};
    });
  }

  bool factor(const System& system) override {
    system_ = system;
    layout_.emplace(group_, system.rows(), system.column, ExchangeKind::halo,
                    Numbering::ghosts_last);
    layout_->to_slots(system_.column);
    route_->there(system.leak, home_);
    System own;
    const bool is_known = take_entries(send_entries(), own);
    if (group_.any(!is_known)) return false;
    bool is_planned = true;
    agree(group_.comm(), [&] { factor_from(0, own, is_planned); });
    return !group_.any(!is_planned);
  }

  void apply(std::span<const double> b, std::span<double> z, std::span<double> image) override {
    route_->there(b, home_);
    const std::span own = std::span{home_}.first(teams_.own.size());
    boundary_.resize(teams_.boundary.size());
    if (subtree_) subtree_->forward(own, boundary_);
    std::span<double> passed = boundary_;
    for (std::size_t k = fronts_.size(); k-- > 0;) {
      Teams::Level& level = teams_.levels[k];
      std::ranges::fill(xs_[k], 0.0);
      std::ranges::copy(pivots_at_home(k), xs_[k].begin());
      for (std::size_t i = 0; i < passed.size(); ++i)
        xs_[k][level.own_part().places[i]] += passed[i];
      fronts_[k].forward(xs_[k]);
      passed = std::span{xs_[k]}.subspan(level.pivots);
    }
    for (std::size_t k = 0; k < fronts_.size(); ++k) {
      fronts_[k].backward(xs_[k]);
      std::copy_n(xs_[k].begin(), pivots_at_home(k).size(), pivots_at_home(k).begin());
      passed = k + 1 < fronts_.size() ? std::span{xs_[k + 1]}.subspan(teams_.levels[k + 1].pivots)
                                      : std::span{boundary_};
      const std::vector<Index>& places = teams_.levels[k].own_part().places;
      for (std::size_t i = 0; i < passed.size(); ++i) passed[i] = xs_[k][places[i]];
    }
    if (subtree_) subtree_->backward(boundary_, own);

    by_slot_.resize(layout_->slots().count);
    route_->back(home_, by_slot_);
    layout_->share(by_slot_);
    for (Index row = 0; row < system_.rows(); ++row) {
      z[row] = by_slot_[row];
      image[row] = system_.product(row, z[row], by_slot_.data());
    }
  }

 private:
  struct Entry {
    Index row, column;  // positions as they travel, and places in a front once they have come
    double weight;
  };

  std::size_t stretch_of(Index position) const {
    const auto next =
        std::ranges::upper_bound(teams_.stretches, position, {}, &Teams::Stretch::first);
    return next - teams_.stretches.begin() - 1;
  }

  std::span<double> pivots_at_home(std::size_t k) {
    Teams::Level& level = teams_.levels[k];
    if (level.team->comm().rank() != 0) return {};
    return std::span{home_}.subspan(first_at_home_[k], level.pivots);
  }

  // Collective. An entry goes to the stretch that has the earlier of its row and its column.
  std::vector<Scratch<Entry>> send_entries() {
    Scratch<Index> position = teams_.position;
    position.resize(layout_->slots().count);
    layout_->share(position);
    const auto for_each_entry = [&](const auto& use) {
      Range stretch;  // of the last entry, and most likely of the next
      int rank = 0;
      for (Index row = 0; row < system_.rows(); ++row) {
        for (const Index k : system_.entries_of(row)) {
          const Entry entry{position[row], position[system_.column[k]], system_.weight[k]};
          if (const Index first = std::min(entry.row, entry.column); !stretch.contains(first)) {
            const std::size_t at = stretch_of(first);
            const bool is_last = at + 1 == teams_.stretches.size();
            stretch = {teams_.stretches[at].first,
                       is_last ? max_index : teams_.stretches[at + 1].first};
            rank = teams_.stretches[at].rank;
          }
          use(rank, entry);
        }
      }
    };
    std::vector<std::size_t> counts(group_.comm().size());
    for_each_entry([&](int rank, const Entry&) { ++counts[rank]; });
    std::vector<Scratch<Entry>> parcels(counts.size());
    for (std::size_t rank = 0; rank < counts.size(); ++rank)
      parcels[rank].resize(std::exchange(counts[rank], 0));
    for_each_entry([&](int rank, const Entry& entry) { parcels[rank][counts[rank]++] = entry; });
    return all_to_all(group_.comm(), std::move(parcels));
  }

  // Makes the subtree's system, and notes the entries of the levels that this rank leads. Returns
  // false if one lies outside its front.
  bool take_entries(std::vector<Scratch<Entry>> parcels, System& own) {
    const Indices range = teams_.own;
    const auto rows = static_cast<Index>(range.size() + teams_.boundary.size());
    for (std::vector<Entry>& entries : entries_) entries.clear();
    own.first_entry.assign(rows + std::size_t{2}, 0);
    for (Scratch<Entry>& parcel : parcels) {
      for (Entry& entry : parcel) {
        if (std::max(entry.row, entry.column) < range.last) {
          entry = {entry.row - range.first, entry.column - range.first, entry.weight};
        } else if (!take_outer_entry(entry)) {
          return false;
        }
        if (entry.row >= 0) ++own.first_entry[entry.row + 2];
      }
    }
    std::partial_sum(own.first_entry.begin(), own.first_entry.end(), own.first_entry.begin());
    own.column.resize(own.first_entry.back());
    own.weight.resize(own.first_entry.back());
    for (const Scratch<Entry>& parcel : parcels) {
      for (const Entry& entry : parcel) {
        if (entry.row < 0) continue;
        const Index k = own.first_entry[entry.row + 1]++;
        own.column[k] = entry.column;
        own.weight[k] = entry.weight;
      }
    }
    own.first_entry.pop_back();
    own.leak.assign(home_.begin(), home_.begin() + range.size());
    own.leak.resize(rows, 0.0);
    return true;
  }

  // For one that touches a separator. If it belongs to a level, its row becomes -1.
  bool take_outer_entry(Entry& entry) {
    const int level = teams_.stretches[stretch_of(std::min(entry.row, entry.column))].level;
    const auto place_of = [&](Index position) {
      if (level >= 0) return place_in(teams_.levels[level].positions, position);
      if (position < teams_.own.last) return position - teams_.own.first;
      const Index place = place_in(teams_.boundary, position);
      return place < 0 ? place : teams_.own.size() + place;
    };
    entry = {place_of(entry.row), place_of(entry.column), entry.weight};
    if (entry.row < 0 || entry.column < 0) return false;
    if (level < 0) return true;
    entries_[level].push_back(entry);
    entry.row = -1;
    return true;
  }

  // Collective over the team of level k. A failure or a stop below reaches all of it.
  void factor_from(std::size_t k, const System& own, bool& is_planned) {
    if (k == fronts_.size()) {
      if (subtree_) is_planned = subtree_->factor(own);
      return;
    }
    Teams::Level& level = teams_.levels[k];
    agree(level.team->comm(), [&] { factor_from(k + 1, own, is_planned); });
    if (level.team->any(!is_planned)) {
      is_planned = false;
      return;
    }
    fronts_[k].clear();
    add_entries(k);
    add_complements(k);
    fronts_[k].eliminate();
  }

  void add_entries(std::size_t k) {
    Comm& comm = teams_.levels[k].team->comm();
    const auto leak_column = static_cast<Index>(xs_[k].size());
    for (Index row = 0; const double leak : pivots_at_home(k))
      entries_[k].push_back({row++, leak_column, leak});
    broadcast_resizing(comm, entries_[k]);
    for (const auto [row, column, weight] : entries_[k]) {
      if (CyclicRows{comm.size()}.owner(row) == comm.rank())
        fronts_[k].row(row)[column] += static_cast<Real>(weight);
    }
  }

  // Each row of the two parts' complements goes to the rank that has it in this front.
  void add_complements(std::size_t k) {
    Teams::Level& level = teams_.levels[k];
    Comm& comm = level.team->comm();
    const CyclicRows rows{comm.size()};
    const auto holder = [&](const Teams::Level::Part& part, Index i) {
      const int ranks =
          part.first_rank == 0 ? level.parts[1].first_rank : comm.size() - part.first_rank;
      return part.first_rank + (part.is_shared ? CyclicRows{ranks}.owner(part.pivots + i) : 0);
    };
    const Teams::Level::Part& own = level.own_part();
    const auto size = static_cast<Index>(own.places.size());
    std::vector<Scratch<Real>> parcels(comm.size());
    std::vector<std::size_t> used(comm.size());
    for (const Index i : Indices{0, size}) {
      if (holder(own, i) == comm.rank()) used[rows.owner(own.places[i])] += size + 1;
    }
    for (int rank = 0; rank < comm.size(); ++rank)
      parcels[rank].resize(std::exchange(used[rank], 0));
    for (const Index i : Indices{0, size}) {
      if (holder(own, i) != comm.rank()) continue;
      const Real* row = own.is_shared ? fronts_[k + 1].row(own.pivots + i) + own.pivots
                                      : subtree_->complement_row(i);
      const int to = rows.owner(own.places[i]);
      std::copy_n(row, size + 1, &parcels[to][used[to]]);
      used[to] += size + 1;
    }
    parcels = all_to_all(comm, std::move(parcels));

    std::ranges::fill(used, 0);
    for (const Teams::Level::Part& part : level.parts) {
      scatter_.places = part.places;
      scatter_.end_with(static_cast<Index>(level.positions.size()));
      for (Index i = 0; i < std::ssize(part.places); ++i) {
        if (rows.owner(part.places[i]) != comm.rank()) continue;
        const int from = holder(part, i);
        scatter_.add(&parcels[from][used[from]], fronts_[k].row(part.places[i]));
        used[from] += scatter_.places.size();
      }
    }
  }

  Group& group_;
  Teams teams_;
  std::unique_ptr<Subtree<Real>> subtree_;
  std::optional<Route> route_;  // from the blocks of rows to their homes
  Scratch<double> home_, boundary_;

  // For each level.
  std::vector<SharedFront<Real>> fronts_;
  std::vector<std::vector<Entry>> entries_;
  std::vector<std::vector<double>> xs_;
  std::vector<Index> first_at_home_;
  RowScatter scatter_;

  System system_;  // its columns are slots
  std::optional<Layout> layout_;
  Scratch<double> by_slot_;
};

}  // namespace

std::unique_ptr<Multifrontal> plan_shared_factors(Group& group, const System& pattern,
                                                  FactorBudget budget, const Thresholds& thresholds,
                                                  bool in_float64) {
  std::optional<Teams> teams = plan_teams(group, pattern, budget, thresholds);
  if (!teams) return nullptr;
  if (in_float64) return std::make_unique<SharedFactors<double>>(group, std::move(*teams));
  return std::make_unique<SharedFactors<float>>(group, std::move(*teams));
}

}  // namespace dist::linear
