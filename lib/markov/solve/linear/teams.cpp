#include "markov/solve/linear/teams.hpp"

#include <numeric>

#include "parallel/collective/all_to_all.hpp"
#include "parallel/collective/scan.hpp"
#include "parallel/layout/layout.hpp"

namespace dist::linear {
namespace {

// What is left of the graph for a team. Its leader holds it.
struct Piece {
  markov::UndirectedGraph graph;  // its own vertices, and then its boundary
  Scratch<Index> rows;            // of the system, for the own vertices
  std::vector<Index> boundary;    // positions, ascending
  Index first = 0;                // of its positions

  Index size() const { return static_cast<Index>(rows.size()); }
};

template <class Transfer>
void for_each_array(Piece& piece, const Transfer& transfer) {
  transfer(piece.graph.first);
  transfer(piece.graph.adjacent);
  transfer(piece.rows);
  transfer(piece.boundary);
}

void send_piece(Comm& comm, Piece piece, int to) {
  comm.send_value(piece.first, to);
  for_each_array(piece, [&](const auto& items) {
    comm.send_value(items.size(), to);
    comm.send(items, to);
  });
}

Piece receive_piece(Comm& comm, int from) {
  Piece piece{.first = comm.recv_value<Index>(from)};
  for_each_array(piece, [&](auto& items) {
    items.resize(comm.recv_value<std::size_t>(from));
    comm.recv(items, from);
  });
  return piece;
}

class TeamPlanner {
 public:
  TeamPlanner(Group& group, Index own_rows, FactorBudget budget, const Thresholds& thresholds)
      : group_(group),
        blocks_(group.comm(), own_rows),
        budget_(budget),
        thresholds_(thresholds),
        placed_(group.comm().size()) {}

  std::optional<Teams> plan(const System& pattern) {
    Comm& comm = group_.comm();
    Piece piece{graph_at_root(pattern)};
    piece.rows.resize(piece.graph.vertices());
    std::iota(piece.rows.begin(), piece.rows.end(), 0);
    agree(comm, [&] { descend(comm, std::nullopt, std::move(piece)); });
    if (group_.sum(work_) > budget_.work) return std::nullopt;

    teams_.stretches = allgather_joined(comm, teams_.stretches);
    std::ranges::sort(teams_.stretches, {}, &Teams::Stretch::first);
    teams_.position.resize(pattern.rows());
    for (const auto [row, position] : deliver(comm, std::move(placed_)))
      teams_.position[row] = position;
    return std::move(teams_);
  }

 private:
  struct Placed {
    Index row, position;
  };

  // Collective. Each rank lists the neighbours of its own rows.
  markov::UndirectedGraph graph_at_root(const System& pattern) {
    struct Edge {
      Index row, column;
    };
    Comm& comm = group_.comm();
    const Index rows = pattern.rows(), first = blocks_.first(comm.rank());
    const Range own = blocks_.of(comm.rank());
    std::vector<std::vector<Edge>> reversed(comm.size());
    for (Index row = 0; row < rows; ++row) {
      for (const Index k : pattern.entries_of(row)) {
        const Index to = pattern.column[k];
        if (!own.contains(to)) reversed[blocks_.owner(to)].push_back({to, first + row});
      }
    }
    const std::vector<Edge> incoming = deliver(comm, std::move(reversed));
    const Lists<Index> readers(rows, [&](const auto& add) {
      for (const Edge edge : incoming) add(edge.row - first, edge.column);
    });
    Scratch<Index> first_edge{0}, target;
    target.reserve(pattern.entries() + incoming.size());
    for (Index row = 0; row < rows; ++row) {
      for (const Index k : pattern.entries_of(row)) target.push_back(pattern.column[k]);
      for (const Index reader : readers[row]) target.push_back(reader);
      first_edge.push_back(static_cast<Index>(target.size()));
    }
    const Layout layout(group_, rows, target, ExchangeKind::halo, Numbering::ghosts_last);
    layout.to_slots(target);
    first_edge.resize(layout.slots().count + std::size_t{1}, first_edge.back());
    markov::UndirectedGraph mine(first_edge, target);
    mine.adjacent.resize(mine.first[rows]);
    for (Index& slot : mine.adjacent) slot = layout.state_at(slot);

    const std::int64_t before = exscan(comm, mine.first[rows], Sum{}, 0);
    mine.first.resize(rows + (comm.rank() + 1 == comm.size() ? 1 : 0));
    for (std::int64_t& offset : mine.first) offset += before;
    markov::UndirectedGraph whole;
    whole.first = gather_joined(comm, mine.first);
    whole.adjacent = gather_joined(comm, mine.adjacent);
    if (comm.rank() != 0) whole = {};
    return whole;
  }

  // Collective over the team. That is `own_comm` below the first level, and else `given`.
  void descend(Comm& given, std::optional<Comm> own_comm, Piece piece) {
    Comm& team = own_comm ? *own_comm : given;
    const Index size = broadcast(team, piece.size());
    if (team.size() == 1 || size <= thresholds_.least_shared_rows) {
      if (size > 0 && team.rank() == 0) take_subtree(piece);
      return;
    }
    Teams::Level& level = teams_.levels.emplace_back();
    level.own_comm = std::move(own_comm);
    Comm& comm = level.own_comm ? *level.own_comm : given;
    level.team.emplace(comm, [&group = group_] { return group.poll_here(); });
    const int middle = (comm.size() + 1) / 2;
    level.parts[1].first_rank = middle;
    std::array<Piece, 2> halves;
    on_first_rank(comm, [&] { halves = cut(std::move(piece), level, 1.0 * middle / comm.size()); });
    if (broadcast(comm, work_) == infinity) return;
    if (comm.rank() == 0) send_piece(comm, std::move(halves[1]), middle);
    if (comm.rank() == middle) halves[0] = receive_piece(comm, 0);
    level.pivots = broadcast(comm, level.pivots);
    broadcast_resizing(comm, level.positions);

    Comm half = comm.split(comm.rank() < middle ? 0 : 1);
    const std::size_t depth = teams_.levels.size();
    agree(comm, [&] { descend(comm, std::move(half), std::move(halves[0])); });
    for (Teams::Level::Part& part : level.parts) {
      const Index pivots = teams_.levels.size() > depth ? teams_.levels[depth].pivots : -1;
      part.pivots = broadcast(comm, pivots, part.first_rank);
      part.is_shared = part.pivots >= 0;
      broadcast_resizing(comm, part.places);
    }
  }

  // On the team's leader.
  std::array<Piece, 2> cut(Piece piece, Teams::Level& level, double share) {
    const std::optional<markov::Dissection> found = markov::bisect(
        piece.graph, piece.size(), share, largest_separator(budget_), group_.alone());
    if (!found) {
      work_ = infinity;
      return {};
    }
    const auto group_of = [&](int k) {
      return std::span{found->order}.subspan(found->first[k],
                                             found->first[k + 1] - found->first[k]);
    };
    // The vertices of the front.
    std::vector<Index> front(group_of(2).begin(), group_of(2).end());
    level.pivots = static_cast<Index>(front.size());
    const Index first = piece.first + found->first[2];
    if (level.pivots > 0) {
      teams_.stretches.push_back(
          {first, group_.comm().rank(), static_cast<int>(teams_.levels.size()) - 1});
    }
    for (const Index k : Indices{0, level.pivots}) {
      place(piece.rows[front[k]], first + k);
      level.positions.push_back(first + k);
    }
    for (Index vertex = piece.size(); const Index position : piece.boundary) {
      front.push_back(vertex++);
      level.positions.push_back(position);
    }
    work_ += FrontShape{std::ssize(front), level.pivots}.work();

    std::array<Piece, 2> halves;
    for (const int k : {0, 1}) {
      Piece& half = halves[k];
      half.first = piece.first + found->first[k];
      half.graph = markov::subgraph(piece.graph, group_of(k), front, level.parts[k].places);
      half.rows.reserve(group_of(k).size());
      for (const Index vertex : group_of(k)) half.rows.push_back(piece.rows[vertex]);
      for (const Index at : level.parts[k].places) half.boundary.push_back(level.positions[at]);
    }
    return halves;
  }

  void take_subtree(Piece& piece) {
    teams_.subtree = plan_fronts(group_.alone(), piece.graph, piece.size(), budget_);
    work_ += teams_.subtree ? teams_.subtree->work : infinity;
    teams_.own = {piece.first, piece.first + piece.size()};
    teams_.boundary = std::move(piece.boundary);
    teams_.stretches.push_back({piece.first, group_.comm().rank()});
    for (Index k = 0; k < piece.size(); ++k) place(piece.rows[k], piece.first + k);
  }

  void place(Index row, Index position) {
    const int owner = blocks_.owner(row);
    placed_[owner].push_back({row - blocks_.first(owner), position});
  }

  Group& group_;
  Blocks blocks_;
  FactorBudget budget_;
  const Thresholds& thresholds_;
  Teams teams_;
  double work_ = 0;  // of the fronts that this rank planned; infinite if it gave up
  std::vector<std::vector<Placed>> placed_;  // for the owners of the rows
};

}  // namespace

std::optional<Teams> plan_teams(Group& group, const System& pattern, FactorBudget budget,
                                const Thresholds& thresholds) {
  if (!fits_first_rank(group, pattern)) return std::nullopt;
  return TeamPlanner(group, pattern.rows(), budget, thresholds).plan(pattern);
}

}  // namespace dist::linear
