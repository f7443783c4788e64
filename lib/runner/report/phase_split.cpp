#include "runner/report/phase_split.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace dist::report {
namespace {

constexpr std::size_t unrecorded_phase = PhaseSplit::names.size() - 1;
constexpr std::size_t other_phase = unrecorded_phase - 1;

std::vector<std::string> phase_row(const Series& series, const Result& result,
                                   const PhaseSplit& split, std::size_t index) {
  const PhaseSplit::Phase& phase = split[index];
  std::vector<std::string> row{series.variant.label, std::to_string(result.point.ranks),
                               PhaseSplit::names[index], format_duration(phase.seconds),
                               fmt::format("{:.0f}%", 100 * phase.seconds / split.total().seconds)};
  if (index == unrecorded_phase) return row;
  const double computing = phase.computing_seconds();
  row.insert(row.end(),
             {format_duration(phase.waiting_seconds),
              computing > 0 ? fmt::format("{:.2f}", phase.busiest_seconds / computing) : "",
              format_size(std::llround(phase.bytes)), format_count(std::llround(phase.messages))});
  return row;
}

}  // namespace

void PhaseSplit::Phase::add(const Phase& other, double weight) {
  seconds += weight * other.seconds;
  waiting_seconds += weight * other.waiting_seconds;
  busiest_seconds += weight * other.busiest_seconds;
  bytes += weight * other.bytes;
  messages += weight * other.messages;
}

void PhaseSplit::add_event(const record::Value& event) {
  if (event["event"].text() != "phase") return;
  const std::string& name = event["name"].text();
  if (name == names[other_phase]) ++attempts_;  // every attempt starts in it
  Phase phase{.seconds = event["seconds"].number(),
              .waiting_seconds = event["waiting_seconds"].number(),
              .bytes = event["bytes"].number(),
              .messages = event["messages"].number()};
  phase.busiest_seconds = event["imbalance"].number() * phase.computing_seconds();
  // A name that this release does not know counts as "other".
  phases_[std::find(names.begin(), names.begin() + other_phase, name) - names.begin()].add(phase);
}

void PhaseSplit::add_summary(const record::Value& summary) {
  if (empty() || attempts_ >= summary["attempts"].integer()) return;
  const double missing = summary["seconds"]["total"].number() - total().seconds;
  phases_[unrecorded_phase].seconds = std::max(missing, 0.0);
}

void PhaseSplit::add(const PhaseSplit& other, double weight) {
  for (std::size_t k = 0; k < names.size(); ++k) phases_[k].add(other[k], weight);
}

PhaseSplit::Phase PhaseSplit::total() const {
  Phase sum;
  for (const Phase& phase : phases_) sum.add(phase);
  return sum;
}

std::string PhaseSplit::longest() const {
  const auto phase = std::ranges::max_element(phases_, {}, &Phase::seconds);
  return fmt::format("{} {:.0f}%", names[phase - phases_.begin()],
                     100 * phase->seconds / total().seconds);
}

void add_phases(Section& section, const std::vector<Series>& all,
                const std::function<PhaseSplit(const Result&)>& split_of) {
  BarPlot plot{
      "Time by phase",
      "The whole run, with loading and writing, as the mean over the ranks. Each colour is "
      "a phase's computing; grey is the waiting of all phases, for other ranks and the network.",
      "Time (s)",
      {PhaseSplit::names.begin(), PhaseSplit::names.end()}};
  plot.part_labels.emplace_back("waiting");
  TextTable table{
      {"variant", "ranks", "phase", "time", "share", "waiting", "imbalance", "bytes", "messages"}};
  for (const Series& series : all) {
    for (const Result& result : series.results) {
      const PhaseSplit split = split_of(result);
      if (split.empty()) continue;
      Bar& bar = plot.bars.emplace_back(Bar{result.label});
      for (std::size_t k = 0; k < PhaseSplit::names.size(); ++k) {
        bar.parts.push_back(split[k].computing_seconds());
        if (split[k].seconds > 0)
          table.rows.emplace_back(phase_row(series, result, split, k)).resize(table.header.size());
      }
      bar.parts.push_back(split.total().waiting_seconds);
    }
  }
  plot.drop_empty_parts();
  section.add(draw(plot));
  table.drop_empty_columns();
  section.details = {
      "Phases", std::move(table),
      "Time and waiting, which is a part of it, are means over the ranks. Imbalance is the busiest "
      "rank's computing time over the mean. Bytes and messages are sent by all ranks together."};
}

}  // namespace dist::report
