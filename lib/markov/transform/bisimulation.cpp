#include "markov/transform/bisimulation.hpp"

#include "base/random.hpp"
#include "markov/transform/name_table.hpp"

namespace dist::markov {
namespace {

// Where all ranks' copies of a name meet. A NameTable goes by the low bits.
std::size_t meeting_rank(std::uint64_t name, const Comm& comm) {
  return (name >> 32) % comm.size();
}

// Collective. For each of a rank's distinct names, the item that the lowest rank has for it.
std::vector<Index> first_items(Comm& comm, std::span<const std::uint64_t> names,
                               std::span<const Index> items) {
  struct Offer {
    std::uint64_t name;
    std::int64_t item;
  };
  std::vector<std::vector<Offer>> offers(comm.size());
  for (std::size_t k = 0; k < names.size(); ++k)
    offers[meeting_rank(names[k], comm)].push_back({names[k], items[k]});
  offers = all_to_all(comm, std::move(offers));
  NameTable table;
  std::vector<std::int64_t> firsts;
  for (std::vector<Offer>& part : offers) {
    for (Offer& offer : part) {
      const Index number = table.number_of(offer.name);
      if (number == std::ssize(firsts)) firsts.push_back(offer.item);
      offer.item = firsts[number];
    }
  }
  offers = all_to_all(comm, std::move(offers));
  std::vector<Index> found(names.size());
  std::vector<std::size_t> taken(comm.size());
  for (std::size_t k = 0; k < names.size(); ++k) {
    const std::size_t rank = meeting_rank(names[k], comm);
    found[k] = static_cast<Index>(offers[rank][taken[rank]++].item);
  }
  return found;
}

}  // namespace

Lumped::Lumped(Subdomain graph, std::vector<double> rewards, std::vector<Index> members,
               std::vector<Index> class_of)
    : graph_(std::move(graph)),
      rewards_(std::move(rewards)),
      members_(std::move(members)),
      class_of_(std::move(class_of)),
      classes_(graph_.group(), graph_.states(), class_of_, ExchangeKind::halo,
               Numbering::ghosts_last) {
  classes_.to_slots(class_of_);
}

std::vector<Index> Lumped::classes_of(std::span<const Index> states) const {
  std::vector<std::vector<Index>> outgoing(graph_.comm().size());
  for (const Index state : states) {
    const Index number = classes_.state_at(class_of_[state]);
    outgoing[classes_.blocks().owner(number)].push_back(number);
  }
  std::vector<Index> classes = deliver(graph_.comm(), std::move(outgoing));
  for (Index& number : classes) number -= graph_.first_state;
  return classes;
}

void Lumped::lift(std::span<const Bounds> values, std::optional<std::span<const Index>> states,
                  std::span<Bounds> lifted) {
  Buffer<Bounds> by_slot(classes_.slots().count);
  std::ranges::copy(values.first(graph_.states()), by_slot.begin());
  classes_.share(by_slot);
  if (states) {
    for (const Index state : *states) lifted[state] = by_slot[class_of_[state]];
  } else {
    std::ranges::transform(class_of_, lifted.begin(), [&](Index slot) { return by_slot[slot]; });
  }
}

Bisimulation::Bisimulation(const Subject& subject)
    : subject_(subject), names_(subject.graph.slots.count), next_names_(names_.size()) {
  for (const Index state : subject.graph.all_states()) {
    const Bounds value = subject.values[state];
    names_[state] = scramble(scramble(std::bit_cast<Name>(value.low) + (is_held(state) ? 1 : 2)) +
                             std::bit_cast<Name>(value.high));
  }
  subject.graph.layout->share(names_);
  classes_ = count_classes();
}

std::int64_t Bisimulation::count_classes() const {
  const Block& graph = subject_.graph;
  NameTable mine;
  for (const Index state : graph.all_states()) mine.number_of(names_[state]);
  if (graph.comm().size() == 1) return std::ssize(mine.names());
  std::vector<std::vector<Name>> outgoing(graph.comm().size());
  for (const Name name : mine.names()) outgoing[meeting_rank(name, graph.comm())].push_back(name);
  NameTable met;
  for (const Name name : deliver(graph.comm(), std::move(outgoing))) met.number_of(name);
  return static_cast<std::int64_t>(graph.group().sum(static_cast<double>(met.names().size())));
}

Bisimulation::Outcome Bisimulation::refine() {
  const Block& graph = subject_.graph;
  const auto phase = graph.comm().phase(Profile::Phase::graph);
  for (const Index state : graph.all_states()) {
    next_names_[state] = names_[state];
    if (is_held(state)) continue;
    signature_.read(graph, subject_.rewards, names_, state);
    next_names_[state] = scramble(names_[state] + signature_.hash());
  }
  names_.swap(next_names_);
  graph.layout->share(names_);
  const std::int64_t before = std::exchange(classes_, count_classes());
  graph.allow_stop();
  if (2 * classes_ > graph.layout->blocks().total()) return Outcome::too_fine;
  return classes_ == before ? Outcome::stable : Outcome::refining;
}

void Bisimulation::describe(Index state, std::vector<Name>& words) {
  const Bounds value = subject_.values[state];
  words.insert(words.end(), {std::bit_cast<Name>(value.low), std::bit_cast<Name>(value.high)});
  if (is_held(state)) return words.push_back(0);
  signature_.read(subject_.graph, subject_.rewards, names_, state);
  signature_.append_to(words);
}

// Each state is compared with the first of its class on this rank, and that with the owner's.
bool Bisimulation::are_alike(std::span<const Index> members, std::span<const Index> local_class,
                             std::span<const Index> numbers, std::span<const Index> own,
                             const Blocks& blocks) {
  const Block& graph = subject_.graph;
  std::vector<Name> known, words;
  std::vector<std::size_t> first(members.size() + 1);
  for (std::size_t k = 0; k < members.size(); ++k) {
    describe(members[k], known);
    first[k + 1] = known.size();
  }
  const auto words_of = [&](Index k) {
    return std::span{known}.subspan(first[k], first[k + 1] - first[k]);
  };
  bool is_alike = true;
  for (const Index state : graph.all_states()) {
    words.clear();
    describe(state, words);
    is_alike = is_alike && std::ranges::equal(words, words_of(local_class[state]));
  }
  std::vector<std::vector<Name>> outgoing(graph.comm().size());
  for (Index k = 0; k < std::ssize(members); ++k) {
    const int owner = blocks.owner(numbers[k]);
    if (owner == graph.comm().rank()) continue;
    std::vector<Name>& part = outgoing[owner];
    part.insert(part.end(),
                {static_cast<Name>(numbers[k] - blocks.first(owner)), words_of(k).size()});
    part.insert(part.end(), words_of(k).begin(), words_of(k).end());
  }
  words = deliver(graph.comm(), std::move(outgoing));
  for (std::span<const Name> rest = words; !rest.empty(); rest = rest.subspan(2 + rest[1]))
    is_alike = is_alike && std::ranges::equal(rest.subspan(2, rest[1]), words_of(own[rest[0]]));
  return !graph.group().any(!is_alike);
}

// A class lies where its first state does, which keeps the order and the locality of the states.
std::optional<Lumped> Bisimulation::lump() {
  const Block& graph = subject_.graph;
  Comm& comm = graph.comm();
  const auto phase = comm.phase(Profile::Phase::graph);
  NameTable table;
  std::vector<Index> members, class_of(graph.slots.count);
  for (const Index state : graph.all_states()) {
    class_of[state] = table.number_of(names_[state]);
    if (class_of[state] == std::ssize(members)) members.push_back(state);
  }
  const std::vector<Index> owners =
      first_items(comm, table.names(), std::vector<Index>(members.size(), comm.rank()));
  std::vector<Index> own, numbers(members.size());
  for (Index k = 0; k < std::ssize(owners); ++k) {
    if (owners[k] == comm.rank()) own.push_back(k);
  }
  const Blocks blocks(comm, std::ssize(own));
  for (Index next = blocks.first(comm.rank()); const Index k : own) numbers[k] = next++;
  numbers = first_items(comm, table.names(), numbers);
  if (!are_alike(members, class_of, numbers, own, blocks)) return std::nullopt;

  for (const Index state : graph.all_states()) class_of[state] = numbers[class_of[state]];
  graph.layout->share(class_of);
  Model model;
  std::vector<double> rewards;
  const auto end_row = [&](double reward) {
    if (!subject_.rewards.empty()) rewards.push_back(reward);
    model.end_row();
  };
  for (Index& state : own) {
    state = members[state];
    if (is_held(state)) {
      model.add_transition(class_of[state], 1);
      end_row(0);
    } else {
      signature_.read(graph, subject_.rewards, names_, state);
      for (const Signature::Row& row : signature_.rows()) {
        for (const Signature::Move& move : signature_.moves_of(row))
          model.add_transition(class_of[move.slot], move.probability);
        end_row(row.reward);
      }
    }
    model.end_state();
  }
  class_of.resize(graph.states());
  return std::optional<Lumped>(std::in_place,
                               Subdomain(graph.group(), std::move(model), Numbering::ghosts_last),
                               std::move(rewards), std::move(own), std::move(class_of));
}

}  // namespace dist::markov
