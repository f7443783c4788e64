#include "jobs/vi/evidence.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/units.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/numbers.hpp"
#include "jobs/vi/fronts.hpp"
#include "parallel/collective/collective.hpp"
#include "parallel/collective/shared_output.hpp"

namespace dist::jobs {
namespace {

constexpr std::int64_t lines_shown = 10;

// A row has the action that led to its state. That is known on the rank of the state before, so the
// piece of a step ends its own row, and begins the next.
void write_trace(Comm& comm, const std::string& path, const markov::Path& trace,
                 logic::Origin& origin) {
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once("step,action" +
                       formats::variable_columns(origin.columns(), {"step", "action"}) + "\n0,");
    for (const auto& leg : trace.legs) {
      std::string text;
      for (const auto& [number, state, transition] : leg) {
        origin.append_cells(text, state);
        text += '\n';
        if (number == trace.length) continue;
        formats::append_text_cell(text += fmt::format("{},", number + 1),
                                  origin.action_of(state, transition));
      }
      output.append(text);
    }
  });
}

// Collective. Of a long path, both ends.
std::string shown_trace(Comm& comm, const std::string& file, const markov::Path& trace,
                        logic::Origin& origin) {
  const std::int64_t head = trace.length < lines_shown ? trace.length + 1 : lines_shown / 2;
  const std::int64_t tail = std::max(head, trace.length + 1 - lines_shown / 2);
  const auto is_shown = [&](std::int64_t step) { return step < head || step >= tail; };
  std::vector<std::int64_t> steps;
  std::vector<std::string> states, actions;
  const auto from_owner = [&](std::int64_t number, const auto& text_of) {
    std::string text;
    for (const auto& leg : trace.legs) {
      if (!leg.empty() && leg.front().number <= number && number <= leg.back().number)
        text = text_of(leg[number - leg.front().number]);
    }
    return allgather_joined(comm, text);
  };
  std::size_t width = 0;
  for (std::int64_t step = 0; step <= trace.length; step = is_shown(step + 1) ? step + 1 : tail) {
    steps.push_back(step);
    states.push_back(from_owner(step, [&](auto at) { return origin.describe(at.state); }));
    actions.push_back(
        from_owner(step - 1, [&](auto at) { return origin.action_of(at.state, at.transition); }));
    width = std::max(width, actions.back().size());
  }
  std::string lines =
      fmt::format("    a shortest path has {} ({}):\n", counted(trace.length, "step"), file);
  for (std::size_t k = 0; k < steps.size(); ++k) {
    if (steps[k] == tail && tail > head) lines += "      ...\n";
    lines += fmt::format("      {:>{}}  {:{}}  {}\n", steps[k], std::to_string(trace.length).size(),
                         actions[k], width, states[k]);
  }
  return lines;
}

// The listed states of a rank's block of a solution, and their values.
struct Listing {
  formats::StateBlock block;
  std::vector<std::pair<Index, double>> rows;
};

// Collective.
Listing in_solution_order(const problem::Properties& all, const markov::Printed& printed) {
  Listing listing{all.order().states};
  const markov::PolicyTable table = all.lines_of(printed);
  for (const auto& line : table.lines) listing.rows.emplace_back(line.state, line.value);
  return listing;
}

std::string printed_cell(double value, logic::Type type) {
  std::string cell;
  if (std::isnan(value)) return cell;
  if (type == logic::Type::boolean) return value != 0 ? "true" : "false";
  formats::append_number(cell, value + 0.0);
  return cell;
}

void write_printed(Comm& comm, const std::string& path, const Listing& listing, logic::Type type) {
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(formats::state_header(listing.block.names) + ",value\n");
    std::string text;
    for (const auto& [state, value] : listing.rows) {
      formats::append_state(text, listing.block.names, state);
      text += ',' + printed_cell(value, type) + '\n';
    }
    output.append(text);
  });
}

// Collective.
std::string shown_printed(Comm& comm, const std::string& file, const Listing& listing,
                          const logic::Expr& filter) {
  const std::vector<std::int64_t> counts = allgather(comm, std::ssize(listing.rows));
  const std::int64_t before = std::reduce(counts.begin(), counts.begin() + comm.rank());
  const std::int64_t total = std::reduce(counts.begin(), counts.end());
  std::string lines;
  for (std::int64_t k = 0; k < counts[comm.rank()] && before + k < lines_shown; ++k) {
    const auto [state, value] = listing.rows[k];
    lines += fmt::format("      {}  {}\n", listing.block.names.shown(state),
                         std::isnan(value)                  ? "undecided"
                         : filter.type == logic::Type::real ? fmt::format("{:.7g}", value + 0.0)
                                                            : printed_cell(value, filter.type));
  }
  const char* which = filter.name == "printall"             ? "listed"
                      : filter.type == logic::Type::boolean ? "true"
                                                            : "not 0";
  return fmt::format("    {} in {} ({}){}\n{}{}", which, counted(total, "state"), file,
                     total > 0 ? ":" : "", allgather_joined(comm, lines),
                     total > lines_shown ? "      ...\n" : "");
}

}  // namespace

Evidence write_evidence(Comm& comm, const std::string& folder, const problem::Properties& all) {
  Evidence evidence;
  std::map<std::string, int> files_named;
  const auto next_file = [&](const std::string& stem) {
    const int count = ++files_named[stem];
    return evidence.files.emplace_back(count == 1 ? stem + ".csv"
                                                  : fmt::format("{}-{}.csv", stem, count));
  };
  for (std::size_t k = 0; k < all.answers().size(); ++k) {
    const markov::Answer& answer = all.answers()[k];
    if (answer.trace) {
      const std::string file = next_file("trace");
      write_trace(comm, fmt::format("{}/{}", folder, file), *answer.trace, all.model().origin);
      evidence.notes[k] += shown_trace(comm, file, *answer.trace, all.model().origin);
    }
    if (!answer.front.empty()) {
      const std::string file = next_file("pareto");
      const std::string table = front_table(all.questions().properties[k], answer);
      SharedOutput::write(comm, fmt::format("{}/{}", folder, file),
                          [&](SharedOutput& output) { output.append_once(table); });
      evidence.notes[k] += shown_front(file, answer);
    }
    for (const markov::Printed& printed : answer.printed) {
      const std::string file = next_file("printed");
      const Listing listing = in_solution_order(all, printed);
      write_printed(comm, fmt::format("{}/{}", folder, file), listing, printed.filter->type);
      evidence.notes[k] += shown_printed(comm, file, listing, *printed.filter);
    }
  }
  return evidence;
}

}  // namespace dist::jobs
