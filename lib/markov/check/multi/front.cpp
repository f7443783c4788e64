// Both ends come first. Then each edge's normal weighs the aims, and the least cost either proves
// the edge, or is a corner that splits it (Aneja and Nair, 1979).

#include "markov/check/multi/front.hpp"

namespace dist::markov::multi {
namespace {

// The line through two corners, and how far beyond it the tolerance reaches.
struct Edge {
  Edge(const Point& left, const Point& right, const Tolerance& tolerance)
      : normal{mpq_class(left[1]) - right[1], mpq_class(right[0]) - left[0]}, level(at(left)) {
    const auto reach_at = [&](const Point& corner) {
      return at(
          {tolerance.widest(std::abs(corner[0])) / 2, tolerance.widest(std::abs(corner[1])) / 2});
    };
    const mpq_class first = reach_at(left), second = reach_at(right);
    // Nothing is near the origin in proportion.
    reach = first == 0 ? second : second == 0 ? first : std::min(first, second);
  }
  mpq_class at(const Point& point) const { return normal[0] * point[0] + normal[1] * point[1]; }

  std::array<mpq_class, 2> normal;
  mpq_class level, reach;
};

// Three quarters of the tolerance go to the search, and an eighth to dropping corners.
class FrontSearch {
 public:
  FrontSearch(Generation& generation, std::size_t aims, std::array<std::size_t, 2> axes,
              const Tolerance& tolerance)
      : generation_(generation), aims_(aims), axes_(axes), tolerance_(tolerance) {}

  bool add_end(int axis, Columns& columns) {
    const auto is_enough = [&](const Generation::Optimum& found) {
      return 8 * (found.upper - found.lower) <= tolerance_.widest(std::abs(found.upper.get_d()));
    };
    const Generation::Optimum found =
        generation_.minimise(weights_of({1 - axis, axis}), columns, is_enough);
    least_[axis] = found.lower;
    insert(found.mixture);
    return is_enough(found);
  }

  bool prove_edges() {
    while (true) {
      const auto left = std::find_if(corners_.begin(), corners_.end() - 1,
                                     [](const Corner& corner) { return !corner.is_edge_proven; });
      if (left == corners_.end() - 1) return true;
      const Edge edge(left->point, left[1].point, tolerance_);
      const auto is_proven = [&](const Generation::Optimum& found) {
        return 4 * (edge.level - found.lower) <= 3 * edge.reach;
      };
      const auto is_enough = [&](const Generation::Optimum& found) {
        return is_proven(found) || 2 * (found.upper - found.lower) <= edge.reach;
      };
      left->is_edge_proven = is_proven({edge.normal[0] * least_[0] + edge.normal[1] * least_[1]});
      if (left->is_edge_proven) continue;
      Columns columns = left->columns;
      columns.insert(columns.end(), left[1].columns.begin(), left[1].columns.end());
      const Generation::Optimum found =
          generation_.minimise(weights_of(edge.normal), columns, is_enough);
      left->is_edge_proven = is_proven(found);
      if (!left->is_edge_proven && !(is_enough(found) && insert(found.mixture))) return false;
    }
  }

  // Without the corners that only rounding or a tie has made.
  std::vector<Point> needed_corners() const {
    std::vector<Point> all;
    all.reserve(corners_.size());
    for (const Corner& corner : corners_) all.push_back(corner.point);
    const auto is_near = [&](double best, double other) {
      return 16 * (other - best) <= tolerance_.widest(std::abs(best));
    };
    std::size_t first = 0, last = all.size() - 1;
    while (first < last && is_near(all[0][0], all[first + 1][0])) ++first;
    while (first < last && is_near(all.back()[1], all[last - 1][1])) --last;
    const auto can_join = [&](std::size_t from, std::size_t to) {
      const Edge edge(all[from], all[to], tolerance_);
      return std::ranges::all_of(std::span(all).subspan(from, to - from), [&](const Point& point) {
        return 8 * (edge.level - edge.at(point)) <= edge.reach;
      });
    };
    std::vector<Point> kept{all[first]};
    for (std::size_t from = first, to = first + 1; to <= last; ++to) {
      if (to < last && can_join(from, to + 1)) continue;
      kept.push_back(all[from = to]);
    }
    return kept;
  }

 private:
  struct Corner {
    Point point;
    Columns columns;
    bool is_edge_proven = false;  // to the next one
  };

  Figures weights_of(const std::array<mpq_class, 2>& normal) const {
    Figures weights(aims_);
    weights[axes_[0]] = normal[0];
    weights[axes_[1]] = normal[1];
    return weights;
  }

  bool is_corner(const Point& left, const Point& point, const Point& right) const {
    const Edge edge(left, right, tolerance_);
    return edge.at(point) < edge.level;
  }

  // Keeps the corners convex. Returns whether the mixture has become one.
  bool insert(const Mixture& mixture) {
    const Point point{logic::bounds_around(mixture.cost(axes_[0])).high,
                      logic::bounds_around(mixture.cost(axes_[1])).high};
    const auto beats = [](const Point& a, const Point& b) { return a[0] <= b[0] && a[1] <= b[1]; };
    if (std::ranges::any_of(corners_, [&](auto& other) { return beats(other.point, point); }))
      return false;
    const std::size_t before = corners_.size();
    std::erase_if(corners_, [&](const Corner& other) { return beats(point, other.point); });
    auto at = std::ranges::lower_bound(corners_, point, {}, &Corner::point);
    if (corners_.size() == before && at != corners_.begin() && at != corners_.end() &&
        !is_corner(at[-1].point, point, at->point))
      return false;
    at = corners_.insert(at, {point, mixture.columns});
    while (at - corners_.begin() >= 2 && !is_corner(at[-2].point, at[-1].point, point))
      at = corners_.erase(at - 1);
    while (corners_.end() - at > 2 && !is_corner(point, at[1].point, at[2].point))
      at = corners_.erase(at + 1) - 1;
    if (at != corners_.begin()) at[-1].is_edge_proven = false;
    return true;
  }

  Generation& generation_;
  std::size_t aims_;
  std::array<std::size_t, 2> axes_;
  const Tolerance& tolerance_;
  std::array<mpq_class, 2> least_;  // no cost is below
  std::vector<Corner> corners_;
};

}  // namespace

std::vector<Point> find_front(Generation& generation, std::span<const Aim> aims,
                              std::array<std::size_t, 2> axes, Columns columns,
                              const Tolerance& tolerance) {
  FrontSearch search(generation, aims.size(), axes, tolerance);
  if (!search.add_end(0, columns) || !search.add_end(1, columns) || !search.prove_edges())
    return {};
  return search.needed_corners();
}

}  // namespace dist::markov::multi
