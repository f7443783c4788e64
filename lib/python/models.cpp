#include "python/models.hpp"

#include <algorithm>
#include <tuple>

namespace pydist {
namespace {

// Rows of P in compressed form. Either each state has `actions` of them, from `first_state` on, or
// they are pairs, which `order` lists by ascending state and action.
struct Rows {
  Array<std::int64_t> starts;
  Array<std::int32_t> columns;
  Array<double> values, payoffs;
  std::int64_t actions = 0;
  std::int64_t first_state = 0;
  Array<std::int64_t> pair_states, pair_actions, order;

  // Reads no Python object but the arrays' memory, and so needs no GIL.
  // Adds all that it has of the block's states from `from` on. Returns the state after those, and
  // how many rows and entries they had.
  std::pair<std::int64_t, std::int64_t> add_to(dist::Block& block, std::int64_t from) const {
    const std::span<const std::int64_t> offsets = starts, states = pair_states;
    if (!std::ranges::is_sorted(offsets) || offsets.front() < 0 ||
        offsets.back() > std::min(std::ssize(columns), std::ssize(values))) {
      throw dist::BadInput("P: its row offsets do not fit its entries");
    }
    const auto position = [&](std::int64_t state) {
      return actions > 0 ? (state - first_state) * actions
                         : std::ranges::lower_bound(states, state) - states.begin();
    };
    const auto row_at = [&](std::int64_t i) { return actions > 0 ? i : order[i]; };
    const std::int64_t first = position(from);
    const std::int64_t to =
        actions > 0 ? std::min(block.last(), first_state + std::ssize(payoffs) / actions)
                    : block.last();
    const std::int64_t last = position(to);
    std::int64_t entries = 0;
    for (std::int64_t i = first; i < last; ++i)
      entries += offsets[row_at(i) + 1] - offsets[row_at(i)];
    block.reserve(last - first, entries);

    for (std::int64_t i = first; i < last; ++i) {
      const std::int64_t row = row_at(i);
      const std::int64_t count = offsets[row + 1] - offsets[row];
      block.add(actions > 0 ? first_state + i / actions : states[i],
                static_cast<std::int32_t>(actions > 0 ? i % actions : pair_actions[i]),
                payoffs[row], columns.subspan(offsets[row], count),
                values.subspan(offsets[row], count));
    }
    return {to, last - first + entries};
  }
};

dist::Payoff payoff_kind(bool is_reward) {
  return is_reward ? dist::Payoff::reward : dist::Payoff::cost;
}

dist::Model from_blocks(std::int64_t states, const py::function& rows_of, bool is_reward,
                        bool rates, bool normalize, std::vector<std::string> terminal,
                        const dist::Communicator& comm) {
  LongCall call;
  py::object kept;
  // Pieces grow or shrink to about `piece_items` rows and entries, which is a few megabytes, and
  // enough to hide the cost of a call.
  constexpr std::int64_t first_piece = 256, piece_items = 1 << 19, most_growth = 4;
  const auto fill = [&](dist::Block& block) {
    std::int64_t piece = first_piece;
    for (std::int64_t from = block.first(); from < block.last();) {
      const Rows* rows = call.with_gil([&] {
        kept = py::none();  // so that two pieces are never held
        kept = rows_of(from, std::min(from + piece, block.last()));
        return kept.cast<const Rows*>();
      });
      const auto [to, items] = rows->add_to(block, from);
      piece =
          std::clamp<std::int64_t>((to - from) * piece_items / (items + 1), 1, most_growth * piece);
      from = to;
    }
  };
  const dist::ModelOptions options{payoff_kind(is_reward), rates, normalize, std::move(terminal),
                                   call.stop_check()};
  return call.run([&] { return dist::Model::from_blocks(states, fill, options, comm); });
}

// Arrays whose broadcast sum is a table, each with whether it varies by state and by action.
template <class T>
using Terms = std::vector<std::tuple<Array<T>, bool, bool>>;

template <class T>
std::vector<dist::Term<T>> sum_of(const Terms<T>& arrays) {
  std::vector<dist::Term<T>> terms;
  terms.reserve(arrays.size());
  for (const auto& [items, by_state, by_action] : arrays)
    terms.push_back({items, by_state, by_action});
  return terms;
}

using Factor = std::tuple<Array<std::int64_t>, Array<std::int32_t>, Array<double>, std::int64_t>;

dist::Model from_shocks(std::int32_t actions, const Terms<std::int64_t>& after,
                        const std::vector<Factor>& factors, const Terms<double>& payoffs,
                        bool is_reward, bool rates, bool normalize,
                        std::vector<std::string> terminal, const dist::Communicator& comm) {
  std::vector<dist::Shock> shock;
  shock.reserve(factors.size());
  for (const auto& [starts, columns, values, width] : factors)
    shock.push_back({starts, columns, values, width});
  LongCall call;
  const dist::ModelOptions options{payoff_kind(is_reward), rates, normalize, std::move(terminal),
                                   call.stop_check()};
  return call.run([&] {
    return dist::Model::from_shocks(actions, sum_of(after), shock, sum_of(payoffs), options, comm);
  });
}

// A set or a dict has no order to go by, and a string is no list.
bool is_listing(py::handle given) {
  PyObject* const object = given.ptr();
  return PyTuple_Check(object) || (py::isinstance<py::iterable>(given) && !PyAnySet_Check(object) &&
                                   !PyDict_Check(object) && !PyUnicode_Check(object));
}

py::tuple items_of(py::handle given, std::size_t count, const char* form) {
  if (is_listing(given)) {
    py::tuple items = py::reinterpret_borrow<py::object>(given);
    if (items.size() == count) return items;
  }
  throw dist::BadInput("step returned " + std::string(py::repr(given)) + " where " + form +
                       " belongs");
}

void read_state(py::handle given, std::vector<std::int64_t>& state) {
  state.clear();
  try {
    if (!is_listing(given)) throw py::cast_error();
    for (const py::handle number : given) state.push_back(whole_number<std::int64_t>(number));
  } catch (const py::cast_error&) {
    throw dist::BadInput("a state is a tuple of integers, and not " + std::string(py::repr(given)) +
                         "\n  fix: count in whole steps, which fit in 64 bits");
  }
}

std::vector<std::int64_t> state_of(py::handle given) {
  std::vector<std::int64_t> state;
  read_state(given, state);
  return state;
}

dist::Model explore(const std::vector<std::int64_t>& first, const py::function& step,
                    bool is_reward, const dist::Communicator& comm) {
  std::vector<std::int64_t> next;
  const auto ask = [&](std::span<const std::int64_t> state, dist::Choices& choices) {
    const py::tuple argument(state.size());
    for (std::size_t i = 0; i < state.size(); ++i) argument[i] = state[i];
    const py::object offered = step(argument);
    if (offered.is_none()) return;
    try {
      for (const py::handle given : offered) {
        const py::tuple choice = items_of(given, 3, "(action, payoff, outcomes)");
        choices.add_action(std::string(py::str(choice[0])), real_number(choice[1]));
        for (const py::handle listed : choice[2]) {
          const py::tuple outcome = items_of(listed, 2, "(next state, probability)");
          read_state(outcome[0], next);
          choices.add_outcome(next, real_number(outcome[1]));
        }
      }
    } catch (const py::cast_error&) {
      throw dist::BadInput("step" + std::string(py::repr(argument)) +
                           ": a payoff or a probability is not a real number");
    }
  };
  LongCall call;
  const auto expand = [&](std::span<const std::int64_t> state, dist::Choices& choices) {
    call.with_gil([&] { ask(state, choices); });
  };
  return call.run([&] {
    return dist::Model::explore(first, expand, payoff_kind(is_reward), comm, call.stop_check());
  });
}

dist::Model read(const std::string& path,
                 const std::vector<std::pair<std::string, std::string>>& keys,
                 const dist::Communicator& comm) {
  LongCall call;
  return call.run(
      [&] { return dist::Model::read(path, {keys.begin(), keys.end()}, comm, call.stop_check()); });
}

dist::Model with_payoff(const dist::Model& model, const Terms<double>& payoffs) {
  const py::gil_scoped_release released;
  return model.with_payoff(sum_of(payoffs));
}

}  // namespace

void bind_models(py::module_& module) {
  using Int64s = Array<std::int64_t>;
  py::class_<Rows>(module, "Rows")
      .def(py::init<Int64s, Array<std::int32_t>, Array<double>, Array<double>, std::int64_t>())
      .def(py::init<Int64s, Array<std::int32_t>, Array<double>, Array<double>, std::int64_t,
                    std::int64_t>())
      .def(py::init([](Int64s starts, Array<std::int32_t> columns, Array<double> values,
                       Array<double> payoffs, Int64s states, Int64s actions, Int64s order) {
        return Rows{
            std::move(starts), std::move(columns), std::move(values), std::move(payoffs), 0, 0,
            std::move(states), std::move(actions), std::move(order)};
      }));
  const py::call_guard<py::gil_scoped_release> without_gil;
  pickled_class<dist::Model>(module, "Model")
      .def_property_readonly("states", &dist::Model::states)
      .def_property_readonly("actions", &dist::Model::actions)
      .def_property_readonly("transitions", &dist::Model::transitions)
      .def_property_readonly("warnings", &dist::Model::warnings)
      .def("state_labels", &dist::Model::state_labels, without_gil)
      .def("action_labels", &dist::Model::action_labels)
      .def("with_payoff", with_payoff);
  module.def("read", read);
  module.def("from_blocks", from_blocks);
  module.def("from_shocks", from_shocks);
  module.def("state_of", state_of);
  module.def("explore", explore);
}

}  // namespace pydist
