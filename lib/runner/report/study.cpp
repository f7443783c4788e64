#include "runner/report/study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "base/units.hpp"

namespace dist::report {
namespace {

using record::path_in;
using record::Value;

struct Found {
  Run run;
  std::string source;  // the sweep's folder, or a single run's name
  bool in_sweep = false;
  std::vector<std::string> keys_tied_to_ranks;

  int ranks() const { return static_cast<int>(run.manifest["ranks"].integer(1)); }
  const std::string& job() const { return run.manifest["job"].text(); }
  const Value& settings() const { return run.manifest["settings"]; }
};

std::string last_part(const std::string& path) {
  return std::filesystem::weakly_canonical(path).filename();
}

// Those whose value follows from the rank count, as the size does in weak scaling.
std::vector<std::string> keys_tied_to_ranks(const record::SweepFolder& sweep) {
  std::vector<std::string> tied;
  for (const std::string& key : sweep.keys) {
    std::map<std::string, Value> by_ranks;
    const auto follows = [&](const record::SweepPoint& point) {
      const Value& value = point.values[key];
      return by_ranks.try_emplace(to_json(point.values["run.ranks"]), value).first->second == value;
    };
    const auto differs = [&](const record::SweepPoint& point) {
      return point.values[key] != sweep.points.front().values[key];
    };
    if (std::ranges::all_of(sweep.points, follows) && std::ranges::any_of(sweep.points, differs)) {
      tied.push_back(key);
    }
  }
  return tied;
}

class Finder {
 public:
  std::vector<Found> found;
  std::vector<std::string> not_started;

  // False if it is neither a run nor a sweep.
  bool add(const std::string& folder) {
    if (record::is_run_folder(folder)) {
      add_run(folder, {});
      return true;
    }
    if (!record::is_sweep_folder(folder)) return false;
    const record::SweepFolder sweep = record::read_sweep(folder);
    const Found in_sweep{{}, folder, true, keys_tied_to_ranks(sweep)};
    for (const record::SweepPoint& point : sweep.points) {
      const std::string path = path_in(folder, point.folder);
      record::is_run_folder(path) ? add_run(path, in_sweep) : not_started.push_back(path);
    }
    return true;
  }

 private:
  void add_run(const std::string& folder, Found entry) {
    if (!seen_.insert(std::filesystem::canonical(folder)).second) return;
    entry.run = {record::read_run(folder)};
    if (!entry.in_sweep) entry.source = entry.run.manifest["name"].text();
    found.push_back(std::move(entry));
  }

  std::set<std::string> seen_;
};

bool tells_variants_apart(const Found& entry, const std::string& key) {
  const auto& tied = entry.keys_tied_to_ranks;
  if (key == "name" || key.starts_with("slurm.")) return false;
  if (key.starts_with("run.")) return key == "run.transport";
  return std::find(tied.begin(), tied.end(), key) == tied.end();
}

// The settings that are not the same in all runs of its source, as "comm_period = 10".
std::vector<std::string> differences(const Found& entry, const std::vector<const Found*>& peers) {
  std::vector<std::string> parts;
  for (const std::string& key : entry.settings().keys()) {
    const Value& value = entry.settings()[key];
    const auto agrees = [&](const Found* peer) { return peer->settings()[key] == value; };
    if (!tells_variants_apart(entry, key) || std::all_of(peers.begin(), peers.end(), agrees))
      continue;
    std::vector<std::string> words;
    for (const Value& item :
         value.type() == Value::Type::list ? value.items() : std::vector{value}) {
      const std::string word = item.is_null() ? "unset" : to_plain_text(item);
      // A path is shown as its file name, unless another path has the same one.
      const std::string name = word.substr(word.starts_with('/') ? word.rfind('/') + 1 : 0);
      const bool ambiguous = std::any_of(peers.begin(), peers.end(), [&](const Found* peer) {
        return !agrees(peer) && to_json(peer->settings()[key]).find("/" + name + '"') != word.npos;
      });
      words.push_back(ambiguous ? word : name);
    }
    parts.push_back(key.substr(key.find('.') + 1) + " = " + joined(words, " "));
  }
  return parts;
}

std::vector<std::string> labels_of(const std::vector<const Found*>& entries) {
  std::map<std::string, std::vector<const Found*>> sources;
  for (const Found* entry : entries) sources[entry->source].push_back(entry);
  std::multiset<std::string> short_names;
  for (const auto& source : sources) short_names.insert(last_part(source.first));

  std::vector<std::string> labels;
  std::multiset<std::pair<std::string, int>> places;
  for (const Found* entry : entries) {
    std::vector<std::string> parts = differences(*entry, sources[entry->source]);
    const std::string name = entry->in_sweep ? last_part(entry->source) : entry->source;
    if (sources.size() > 1) {
      parts.insert(parts.begin(), short_names.count(name) > 1 ? entry->source : name);
    }
    labels.push_back(joined(parts, ", "));
    places.emplace(labels.back(), entry->ranks());
  }
  // Single runs that are alike were given to be compared, not averaged.
  for (std::size_t k = 0; k < entries.size(); ++k) {
    const bool has_twin = places.count({labels[k], entries[k]->ranks()}) > 1;
    labels[k] = printable(has_twin && !entries[k]->in_sweep ? entries[k]->run.path : labels[k]);
  }
  return labels;
}

// The item whose `member` is `value`, which is added if there is none.
template <class Item, class Key>
Item& find_or_add(std::vector<Item>& items, Key Item::* member, const Key& value) {
  for (Item& item : items) {
    if (item.*member == value) return item;
  }
  items.emplace_back().*member = value;
  return items.back();
}

void sort_into(Study& study, const std::vector<Found>& found) {
  std::vector<const Found*> entries;
  for (const Found& entry : found) {
    if (entry.job() == study.job) entries.push_back(&entry);
  }
  const std::vector<std::string> labels = labels_of(entries);
  for (std::size_t k = 0; k < entries.size(); ++k) {
    Variant& variant = find_or_add(study.variants, &Variant::label, labels[k]);
    find_or_add(variant.points, &Point::ranks, entries[k]->ranks()).runs.push_back(entries[k]->run);
    for (const std::string& key : entries[k]->keys_tied_to_ranks) {
      if (key.starts_with("model.") || key.starts_with("data.") || key.starts_with("parameters."))
        variant.weak_scaling = true;
    }
  }
  for (Variant& variant : study.variants) {
    std::sort(variant.points.begin(), variant.points.end(),
              [](const Point& a, const Point& b) { return a.ranks < b.ranks; });
  }
}

}  // namespace

std::string Point::nodes() const {
  std::set<std::size_t> counts;
  for (const Run& run : runs) counts.insert(run.manifest["hosts"].items().size());
  return counts.size() == 1 ? std::to_string(*counts.begin())
                            : fmt::format("{} to {}", *counts.begin(), *counts.rbegin());
}

std::string Study::label_of(const Variant& variant, const Point& point) const {
  const bool ranks_vary = std::any_of(variants.begin(), variants.end(), [&](const Variant& other) {
    return other.points.size() > 1 || other.points.front().ranks != point.ranks;
  });
  if (!ranks_vary && !variant.label.empty()) return variant.label;
  return variant.label + (variant.label.empty() ? "" : ", ") + counted(point.ranks, "rank");
}

Studies read_studies(const std::vector<std::string>& folders) {
  Finder finder;
  std::vector<std::string> names;
  for (const std::string& folder : folders) {
    bool any = finder.add(folder);
    if (!any && is_folder(folder)) {
      for (const std::string& name : names_in(folder)) any |= finder.add(path_in(folder, name));
    }
    if (!any) {
      throw InputError(folder, is_folder(folder) ? "holds no run and no sweep" : "no such folder",
                       "name a folder that a job wrote, such as one under runs/");
    }
    names.push_back(last_part(folder));
  }
  if (finder.found.empty()) {
    throw InputError(joined(folders, ", "), "no run has started yet", "see `dist status`");
  }

  Studies studies{printable(joined(names, ", ")), {}, finder.not_started};
  for (const Found& entry : finder.found) find_or_add(studies.by_job, &Study::job, entry.job());
  for (Study& study : studies.by_job) sort_into(study, finder.found);
  return studies;
}

std::string printable(std::string_view text) {
  std::string valid = record::parse_json(record::to_json(text), "").text();
  std::replace_if(
      valid.begin(), valid.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return valid;
}

}  // namespace dist::report
