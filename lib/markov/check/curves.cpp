#include "markov/check/curves.hpp"

namespace dist::markov {
namespace {

using logic::Expr;
using logic::Op;

bool is_same(const Expr& a, const Expr& b, bool but_for_length = false);

bool is_same_query(const logic::Query& a, const logic::Query& b, bool but_for_length) {
  const auto shape = [&](const logic::Query& query) {
    const bool waits = query.wait > 0;
    return std::tuple{query.kind,
                      query.maximize,
                      query.negated,
                      query.rewards,
                      query.relation,
                      waits,
                      waits ? query.duration : std::nullopt,
                      query.is_bounded(),
                      but_for_length ? 0 : last_stage_of(query)};
  };
  const auto is_same_bound = [&](const logic::RewardBound& x, const logic::RewardBound& y) {
    // A limit is a shift of what has been spent only if no other bound reads that.
    const bool may_differ =
        but_for_length && &x == a.reward_bounds.data() &&
        std::ranges::count(a.reward_bounds, x.rewards, &logic::RewardBound::rewards) == 1;
    return x.rewards == y.rewards && x.relation == y.relation &&
           (may_differ || is_same(*x.limit, *y.limit));
  };
  return shape(a) == shape(b) &&
         std::ranges::equal(a.reward_bounds, b.reward_bounds, is_same_bound) &&
         a.formula == b.formula && (!a.relation || is_same(*a.threshold, *b.threshold));
}

bool is_same(const Expr& a, const Expr& b, bool but_for_length) {
  if (&a == &b) return true;
  if (!is_same_node(a, b) ||
      (a.op == Op::query && !is_same_query(*a.query, *b.query, but_for_length))) {
    return false;
  }
  return std::ranges::equal(a.operands, b.operands,
                            [](auto& x, auto& y) { return is_same(*x, *y); });
}

}  // namespace

Curves::Curves(const logic::LabelledModel& model) {
  constexpr double most_values = 1 << 22;
  for (const Index state : model.graph.all_states()) {
    if (model.initial[state]) initial_.push_back(state);
  }
  const auto label = model.labels.find("init");
  bool differs = label == model.labels.end();
  for (Index state = 0; !differs && state < model.graph.states(); ++state) {
    const bool is_seen = model.unfiltered.empty() || !model.unfiltered[state];
    differs = (is_seen && label->second[state]) != model.initial[state];
  }
  has_init_label_ = !model.graph.group().any(differs);
  most_points_ = static_cast<std::size_t>(
      1 + most_values / model.graph.group().max(static_cast<double>(1 + initial_.size())));
}

bool Curves::keeps_to_initial_states(const Expr& expr) const {
  if (expr.op != Op::filter) return expr.needs_checker && expr.op != Op::query;
  return has_init_label_ && expr.operands[1]->op == Op::label && expr.operands[1]->name == "init";
}

void Curves::add(const Expr& property) {
  if (keeps_to_initial_states(property)) {
    for (const logic::ExprPtr& operand : property.operands) add(*operand);
  }
  if (property.op != Op::query || last_stage_of(*property.query) == 0 ||
      curves_.contains(&property))
    return;
  auto family = std::ranges::find_if(families_, [&](const Family& one) {
    return one.curve.lengths.size() < most_points_ && is_same(*one.first, property, true);
  });
  if (family == families_.end())
    family = families_.insert(families_.begin(), {&property, {initial_}});
  std::vector<double>& lengths = family->curve.lengths;
  const double length = last_stage_of(*property.query);
  const auto place = std::ranges::lower_bound(lengths, length);
  const bool is_new = place == lengths.end() || *place != length;
  if (const auto& bounds = property.query->reward_bounds; !bounds.empty()) {
    const auto limit = family->limits.begin() + (place - lengths.begin());
    if (!is_new && !is_same(**limit, *bounds[0].limit)) return;  // they differ beyond float64
    if (is_new) family->limits.insert(limit, bounds[0].limit);
  }
  if (is_new) lengths.insert(place, length);
  curves_[&property] = &*family;
}

Curve* Curves::of(const Expr& query) const {
  const auto found = curves_.find(&query);
  return found == curves_.end() ? nullptr : &found->second->curve;
}

}  // namespace dist::markov
