#include "markov/solve/budget/window.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "base/units.hpp"

namespace dist::markov {

Window::Window(const Block& graph, const Budget& budget, Bounds start)
    : graph_(graph),
      budget_(budget),
      words_(graph.states() / 64 + 1),
      sources_(budget.prices.size()),
      due_of_readers_(budget.prices.size()) {
  std::int64_t farthest = 1;
  for (Index price = 0; price < std::ssize(budget.prices); ++price)
    farthest = std::max(farthest, reach_.emplace_back(budget.reach(price)));
  depth_ = 1 + allreduce(graph.comm(), farthest, Max{});
  const int sharers = graph.comm().ranks_on_my_node();
  agree(graph.comm(), [&] {
    require_memory(static_cast<double>(depth_) * (21.0 * graph.slots.count + 64),
                   fmt::format("a reward bound, of which one step spends up to {} units,",
                               format_count(depth_ - 1)),
                   sharers, "round the rewards to multiples of a larger unit, or use more nodes");
    all_values_.assign(depth_ * graph.slots.count, start);
    all_due_.resize(depth_ * words_);
    all_changes_.resize(depth_);
    std::vector<Reader> latest;
    readers_ = Lists<Reader>(graph.slots.count, [&](const auto& add) {
      latest.assign(graph.slots.count, {-1, -1});
      for (const Index state : graph.all_states()) {
        for (const Index row : graph.rows_of(state)) {
          const Reader reader{state, budget.price_of[row]};
          for (const Index next : graph.successors_of_row(row)) {
            if (std::exchange(latest[next], reader) != reader) add(next, reader);
          }
        }
      }
    });
  });
}

std::span<Bounds> Window::values_of(std::int64_t layer) {
  return std::span{all_values_}.subspan(ring(layer) * graph_.slots.count, graph_.slots.count);
}

// Finding the readers of so many changes would cost more than it saves.
bool Window::is_busy(std::int64_t layer) const {
  return 2 * std::ssize(all_changes_[ring(layer)]) > graph_.slots.count;
}

// The place in the ring still has the layer that lies depth() above.
void Window::copy_from_above() {
  if (4 * (depth_ + total_changes_) > graph_.slots.count) {
    std::ranges::copy(above_, values_.begin());
    return;
  }
  for (const std::vector<Index>& changed : all_changes_) {
    for (const Index slot : changed) values_[slot] = above_[slot];
  }
}

void Window::open(std::int64_t layer, const FreeOrder& order) {
  layer_ = layer;
  is_all_due_ = std::exchange(order_, &order) != &order;
  if (is_all_due_) same_order_from_ = layer;
  values_ = values_of(layer);
  above_ = values_of(layer + 1);
  due_ = &all_due_[ring(layer) * words_];
  changes_ = &all_changes_[ring(layer)];
  total_changes_ -= std::ssize(*changes_);
  changes_->clear();
  copy_from_above();

  has_free_price_ = false;
  const std::int64_t failed = budget_.layers();
  for (Index price = 0; price < std::ssize(sources_); ++price) {
    const std::int64_t source = budget_.after(layer, price);
    sources_[price] = source == failed ? nullptr : values_of(source).data();
    has_free_price_ = has_free_price_ || source == layer;
    if (is_all_due_ || source == layer) continue;
    const std::int64_t before = budget_.after(layer + 1, price);
    const bool is_announced = source == layer + reach_[price] && before == source + 1 &&
                              before != failed && source <= same_order_from_ && !is_busy(source);
    is_all_due_ = source != before && !is_announced;
  }
}

void Window::close() {
  std::fill_n(due_, words_, 0);
  total_changes_ += std::ssize(*changes_);
  if (changes_->empty() || is_busy(layer_)) return;
  for (std::size_t price = 0; price < reach_.size(); ++price) {
    const bool is_read = 0 < reach_[price] && reach_[price] <= layer_;
    due_of_readers_[price] = is_read ? &all_due_[ring(layer_ - reach_[price]) * words_] : nullptr;
  }
  readers_.visit_all(*changes_, [&](Reader reader) {
    if (std::uint64_t* due = due_of_readers_[reader.price]) set_due(due, reader.state);
  });
}

}  // namespace dist::markov
