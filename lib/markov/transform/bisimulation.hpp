#pragma once

#include "markov/model/subdomain.hpp"
#include "markov/transform/signature.hpp"

namespace dist::markov {

// A model with one state for each class of bisimilar ones. Its probabilities are within
// Signature::error of the sums that they stand for, and a held state stays put. Its methods are
// collective.
class Lumped {
 public:
  Lumped(Subdomain graph, std::vector<double> rewards, std::vector<Index> members,
         std::vector<Index> class_of);

  const Block& graph() const { return graph_; }
  std::span<const double> rewards() const { return rewards_; }

  // An item for each slot, from one for each state of the original. Ghosts are not filled.
  template <class T>
  std::vector<T> carry(std::span<const T> items) const {
    std::vector<T> carried(items.empty() ? 0 : graph_.slots.count);
    for (Index k = 0; k < graph_.states() && !items.empty(); ++k) carried[k] = items[members_[k]];
    return carried;
  }
  // This rank's classes that hold one of any rank's `states`.
  std::vector<Index> classes_of(std::span<const Index> states) const;
  // Gives these states of the original, or all, the values of their classes.
  void lift(std::span<const Bounds> values, std::optional<std::span<const Index>> states,
            std::span<Bounds> lifted);

 private:
  Subdomain graph_;
  std::vector<double> rewards_;
  std::vector<Index> members_;   // a state of the original for each class
  std::vector<Index> class_of_;  // each state of the original, as a slot of classes_
  Layout classes_;
};

// Refines a partition by signatures until it is a strong bisimulation (Blom and Orzan, 2003). A
// class is named by a hash of its history, so that a round needs no agreement on numbers. All
// methods are collective.
class Bisimulation {
 public:
  struct Subject {
    const Block& graph;                     // with ghosts last
    std::span<const double> rewards;        // for each row; or empty
    std::span<const Bounds> values;         // which a class's states must share
    std::span<const std::uint8_t> is_held;  // the rows of these do not count; may be empty
  };
  enum class Outcome { refining, stable, too_fine };

  // What it views must outlive it, and not change.
  explicit Bisimulation(const Subject& subject);

  // One round. A partition is too fine once it would not halve the states.
  Outcome refine();
  // Of a stable partition. Signatures are compared in full here; it is empty if two hashes
  // collided.
  std::optional<Lumped> lump();

 private:
  using Name = Signature::Name;

  bool is_held(Index state) const {
    return !subject_.is_held.empty() && subject_.is_held[state] != 0;
  }
  std::int64_t count_classes() const;
  void describe(Index state, std::vector<Name>& words);
  bool are_alike(std::span<const Index> members, std::span<const Index> local_class,
                 std::span<const Index> numbers, std::span<const Index> own, const Blocks& blocks);

  Subject subject_;
  Buffer<Name> names_, next_names_;  // for each slot
  std::int64_t classes_ = 0;
  Signature signature_;
};

}  // namespace dist::markov
