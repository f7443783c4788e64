#include "markov/model/subdomain.hpp"

#include "markov/model/builder.hpp"

namespace dist::markov {

Subdomain::Subdomain(Group& group, Model model, Numbering numbering, ExchangeKind kind)
    : Block(model),
      model_(std::move(model)),
      layout_(std::make_unique<Layout>(group, states(), next_slot, kind, numbering)) {
  layout_->to_slots(model_.next_state);
  link(*layout_);
  total_states = layout_->blocks().first(comm().size());
  first_state = layout_->blocks().first(comm().rank());
}

Subdomain::Subdomain(Model model, Layout own_layout)
    : Block(model),
      model_(std::move(model)),
      layout_(std::make_unique<Layout>(std::move(own_layout))) {
  link(*layout_);
  // An explored model may have more states than an Index numbers; Blocks::first() refuses that.
  total_states = static_cast<Index>(std::min(layout_->blocks().total(), max_index));
  first_state = static_cast<Index>(std::min(layout_->own().begin, max_index));
}

Subdomain::Subdomain(Group& group, const Block& view, Numbering numbering) : Block(view) {
  if (numbering == Numbering::ghosts_last) {
    agree(group.comm(), [&] {
      if (distribution.empty()) return;
      std::int64_t count = 0;
      for (Index row = 0; row < rows(); ++row) count += transitions_of(row).size();
      check_index_limits("", {.transitions = count}, 1);
      for (Index row = 0; row < rows(); ++row) {
        for (const Index k : transitions_of(row))
          model_.add_transition(next_slot[k], probability[k]);
        model_.end_row();
      }
      distribution = {};
      first_transition = model_.first_transition;
      next_slot = model_.next_state;
      probability = model_.probability;
    });
  }
  const auto writable = [&]() -> std::span<Index> {
    if (model_.next_state.empty()) model_.next_state.assign(next_slot);
    next_slot = model_.next_state;
    return model_.next_state;
  };
  if (view.layout != nullptr && view.layout->is_compact()) {
    for (Index& next : writable()) next = view.state_at(next);
  }
  layout_ = std::make_unique<Layout>(group, states(), next_slot, exchange_for(ExchangeKind::halo),
                                     numbering);
  if (layout_->is_compact()) layout_->to_slots(writable());
  link(*layout_);
}

}  // namespace dist::markov
