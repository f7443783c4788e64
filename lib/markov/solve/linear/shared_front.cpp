#include "markov/solve/linear/shared_front.hpp"

#include "base/flush_to_zero.hpp"

namespace dist::linear {

template <class Real>
SharedFront<Real>::SharedFront(Group& team, FrontShape shape)
    : team_(team),
      rank_(team.comm().rank()),
      rows_{team.comm().size()},
      shape_(shape),
      own_rows_(rows_.before(static_cast<Index>(shape.size), rank_)),
      panels_(CyclicRows::block * (shape.stride() + FrontShape::panel)),
      inverse_pivots_(shape.pivots) {}

template <class Real>
void SharedFront<Real>::clear() {
  weights_.assign(own_rows_ * shape_.stride(), Real{0});
}

template <class Real>
Indices SharedFront<Real>::block_from(Index first) const {
  return {first, std::min(first + CyclicRows::block, static_cast<Index>(shape_.pivots))};
}

template <class Real>
void SharedFront<Real>::eliminate() {
  constexpr Index panel = FrontShape::panel;
  // This many rows stay in the cache from one panel to the next.
  constexpr Index rows_at_once = 32;
  const FrontKernels<Real>& kernels = front_kernels<Real>();
  for (Index first = 0; first < shape_.pivots; first += CyclicRows::block) {
    const Indices block = block_from(first);
    const auto work_of = [&](Index pivot) {
      return panels_.data() + (pivot - first) / panel * shape_.panel_entries(first);
    };
    const auto update = [&](Index pivot, Index from, Index to) {
      kernels.update_rows(shape_, pivot, at(from), to - from, work_of(pivot));
    };
    const Index later = rows_.before(block.last, rank_);
    const int owner = rows_.owner(first);
    for (Index pivot = first; owner == rank_ && pivot < block.last; pivot += panel) {
      [[maybe_unused]] const FlushToZero flush;
      kernels.factor_panel(shape_, pivot, row(pivot), work_of(pivot), inverse_pivots_.data());
      update(pivot, rows_.before(std::min(pivot + panel, block.last), rank_), later);
    }
    broadcast(team_.comm(), std::span{panels_.data(), work_of(block.last + panel - 1)}, owner);
    for (Index from = later; from < own_rows_; from += rows_at_once) {
      [[maybe_unused]] const FlushToZero flush;
      for (Index pivot = first; pivot < block.last; pivot += panel)
        update(pivot, from, std::min(from + rows_at_once, own_rows_));
    }
    team_.allow_stop(CyclicRows::block / panel * shape_.visits_a_panel() / rows_.ranks);
  }
}

template <class Real>
void SharedFront<Real>::add_products(Indices rows, Indices columns, std::span<double> x,
                                     bool is_upper) {
  for (const Index place :
       Indices{rows_.before(rows.first, rank_), rows_.before(rows.last, rank_)}) {
    const Real* weights = at(place);
    double sum = 0;
    for (const Index column : columns) sum += weights[column] * x[column];
    const Index number = rows_.row_at(place, rank_);
    x[number] += is_upper ? inverse_pivots_[number] * sum : sum;
  }
}

template <class Real>
void SharedFront<Real>::forward(std::span<double> x) {
  const auto size = static_cast<Index>(shape_.size), pivots = static_cast<Index>(shape_.pivots);
  allreduce(team_.comm(), x.first(pivots), Sum{}, Allreduce::rank_order);
  for (Index first = 0; first < pivots; first += CyclicRows::block) {
    const Indices block = block_from(first);
    const int owner = rows_.owner(first);
    for (Index pivot = first; owner == rank_ && pivot < block.last; ++pivot) {
      add_products({pivot, pivot + 1}, {first, pivot}, x, false);
      x[pivot] *= inverse_pivots_[pivot];
    }
    broadcast(team_.comm(), x.subspan(first, block.size()), owner);
    add_products({block.last, size}, block, x, false);
  }
}

template <class Real>
void SharedFront<Real>::backward(std::span<double> x) {
  const auto size = static_cast<Index>(shape_.size), pivots = static_cast<Index>(shape_.pivots);
  add_products({0, pivots}, {pivots, size}, x, true);
  for (Index count = (pivots + CyclicRows::block - 1) / CyclicRows::block; count > 0; --count) {
    const Indices block = block_from((count - 1) * CyclicRows::block);
    const int owner = rows_.owner(block.first);
    for (Index pivot = block.last - 1; owner == rank_ && pivot >= block.first; --pivot)
      add_products({pivot, pivot + 1}, {pivot + 1, block.last}, x, true);
    broadcast(team_.comm(), x.subspan(block.first, block.size()), owner);
    add_products({0, block.first}, block, x, true);
  }
}

template class SharedFront<float>;
template class SharedFront<double>;

}  // namespace dist::linear
