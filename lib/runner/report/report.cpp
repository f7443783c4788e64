#include "runner/report/report.hpp"

#include <fmt/core.h>

#include <cctype>
#include <map>

#include "base/strings.hpp"
#include "base/units.hpp"
#include "runner/report/compare.hpp"
#include "runner/report/section.hpp"
#include "runner/report/svg.hpp"

namespace dist::report {
namespace {

constexpr std::string_view head = R"(<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 Helvetica, Arial, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 1120px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 24px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 19px; margin: 24px 0 8px; border-bottom: 1px solid #ccc }
h3 { font-size: 15px; margin: 0; overflow-wrap: anywhere }
summary { cursor: pointer; font-weight: bold; margin-top: 24px }
.table { max-height: 26em; overflow: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 2px 16px 2px 0; text-align: left; vertical-align: top; white-space: nowrap }
th { white-space: normal; vertical-align: bottom }
.long { white-space: normal; overflow-wrap: anywhere; min-width: 190px }
.table + .table { margin-top: 16px }
th { position: sticky; top: 0; background: #fff; box-shadow: inset 0 -1px #999 }
.number { text-align: right }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(460px, 100%), 1fr));
           gap: 28px 36px; margin-top: 24px }
figure { margin: 0; break-inside: avoid }
figure svg { max-width: 100%; height: auto }
figcaption { font-size: 13px; color: #555 }
figcaption a { color: #0072b2; white-space: nowrap }
@media print { .table { max-height: none } figcaption a { display: none } }
</style>
)";

Section section_of(const Study& study) {
  if (study.job == "allreduce-bench") return collectives_section(study);
  if (study.job == "exec") return program_section(study);
  return study.job == "exchange" ? exchange_section(study) : solver_section(study);
}

// Widths in letters of 9 pixels. A table must fit a window of 1,024.
constexpr std::size_t page_letters = 106;
constexpr std::size_t longest_unbroken_cell = 24;
constexpr std::size_t letters_between_columns = 2;

// How narrow a column can be: its heading breaks between words, and a long cell anywhere.
std::size_t least_width(const TextTable& table, std::size_t column) {
  std::size_t width = 0;
  for (const std::string& word : split(table.header[column], ' '))
    width = std::max(width, word.size());
  for (const auto& row : table.rows) width = std::max(width, row[column].size());
  return std::min(width, longest_unbroken_cell) + letters_between_columns;
}

std::string html_of(const TextTable& table, const std::vector<std::size_t>& columns) {
  std::map<std::size_t, std::string_view> classes;
  for (const std::size_t k : columns) classes[k] = table.is_numeric(k) ? R"( class="number")" : "";
  const auto row_of = [&](const std::vector<std::string>& cells, std::string_view tag) {
    std::string row = "<tr>";
    for (const std::size_t k : columns) {
      const bool is_long = cells[k].size() > longest_unbroken_cell;
      row += fmt::format("<{0}{1}>{2}</{0}>", tag, is_long ? R"( class="long")" : classes[k],
                         escaped(cells[k]));
    }
    return row + "</tr>\n";
  };
  std::string html = "<div class=\"table\"><table>\n" + row_of(table.header, "th");
  for (const auto& cells : table.rows) html += row_of(cells, "td");
  return html + "</table></div>\n";
}

// Columns that the page has no room for go on in a table below, after those that name the row.
std::string html_of(const TextTable& table) {
  const auto is_figure = [&](std::size_t column) {
    return column > 0 && table.header[column] != "ranks" && table.header[column] != "size";
  };
  std::string html;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    std::size_t width = least_width(table, column);
    for (const std::size_t k : columns) width += least_width(table, k);
    if (width > page_letters) {
      html += html_of(table, columns);
      std::erase_if(columns, is_figure);
    }
    columns.push_back(column);
  }
  return html + html_of(table, columns);
}

// For a URL within double quotes.
std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool plain =
        byte < 0x80 && std::string_view("%#&\"<>").find(static_cast<char>(byte)) == text.npos;
    encoded += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string file_name_for(std::string_view title) {
  std::string name;
  for (const unsigned char letter : lowercase(title)) {
    if (std::isalnum(letter) != 0) {
      name += static_cast<char>(letter);
    } else if (!name.ends_with('-')) {
      name += '-';
    }
  }
  return name + ".svg";
}

std::string html_of(const Section& section) {
  std::string html =
      fmt::format("<h2>{}</h2>\n{}<p>{}</p>\n<div class=\"figures\">\n", escaped(section.job),
                  html_of(section.table), escaped(section.note));
  for (const Figure& figure : section.figures) {
    html += fmt::format(
        "<figure><h3>{}</h3>\n{}\n<figcaption>{} <a download=\"{}\" "
        "href=\"data:image/svg+xml,{}\">Save as SVG</a></figcaption></figure>\n",
        escaped(figure.title), figure.svg, escaped(figure.caption),
        file_name_for(section.job + " " + figure.title), percent_encoded(figure.svg));
  }
  html += "</div>\n";
  const auto& [title, table, note] = section.details;
  if (table.rows.empty()) return html;
  return html + fmt::format("<details open><summary>{}</summary>\n{}<p>{}</p></details>\n",
                            escaped(title), html_of(table), escaped(note));
}

// Of two folders that share points, the second is held against the first.
void add_comparison(const std::vector<std::string>& folders, std::string& text, std::string& html) {
  const auto is_one_study = [](const std::string& folder) {
    return record::is_run_folder(folder) || record::is_sweep_folder(folder);
  };
  if (folders.size() != 2 || !std::ranges::all_of(folders, is_one_study)) return;
  const Comparison found = compare(folders[0], folders[1]);
  if (found.rows.empty()) return;
  const std::string title =
      printable(fmt::format("{} (new) against {} (old)", folders[1], folders[0]));
  text += title + "\n" + found.text() + "\n";
  html += fmt::format(
      "<h2>{}</h2>\n<p>{}</p>\n{}{}", escaped(title), escaped(found.conclusion()),
      html_of(found.table()),
      found.differences.empty() ? "" : "<p></p>\n" + html_of(found.differences_table()));
}

// Where each figure came from, and what is missing.
struct Provenance {
  TextTable table{
      {"folder", "status", "ranks", "transport", "hosts", "started", "dist", "MPI", "cause"}};
  std::map<std::string, int> statuses;
  bool oversubscribed = false;

  void add(const Run& run) {
    const record::Value& facts = run.manifest;
    std::vector<std::string> hosts;
    for (const record::Value& host : facts["hosts"].items()) hosts.push_back(host.text());
    table.rows.push_back({run.path, run.status(), to_plain_text(facts["ranks"]),
                          facts["transport"].text(), joined(hosts, ", "), facts["started"].text(),
                          facts["version"].text() + " " + facts["commit"].text(),
                          facts["mpi"].text(), split(run.summary["reason"].text(), '\n').front()});
    ++statuses[run.status()];
    oversubscribed |= run.summary["result"]["oversubscribed"].boolean();
  }

  void add_not_started(const std::string& folder) {
    table.rows.push_back({folder, "not started"});
    table.rows.back().resize(table.header.size());
    ++statuses["not started"];
  }

  std::string sentence() const {
    std::vector<std::string> counts;
    counts.reserve(statuses.size());
    for (const auto& [status, count] : statuses)
      counts.push_back(fmt::format("{} {}", count, status));
    return printable(fmt::format("{}: {}.{}", counted(std::ssize(table.rows), "run"),
                                 joined(counts, ", "),
                                 oversubscribed ? " In some, ranks outnumbered cores." : ""));
  }
};

}  // namespace

Report make_report(const std::vector<std::string>& folders) {
  const Studies studies = read_studies(folders);
  Provenance runs;
  std::string text;
  std::string sections;
  for (const Study& study : studies.by_job) {
    const Section section = section_of(study);
    text += printable(study.job) + "\n" + section.table.aligned() + "\n";
    if (!section.note.empty()) text += section.note + "\n";
    sections += html_of(section);
    for (const Variant& variant : study.variants) {
      for (const Point& point : variant.points) {
        for (const Run& run : point.runs) runs.add(run);
      }
    }
  }
  add_comparison(folders, text, sections);
  for (const std::string& folder : studies.not_started) runs.add_not_started(folder);
  runs.table.drop_empty_columns();

  return {text + runs.sentence() + "\n",
          fmt::format("{0}{1}<title>{2}: dist report</title>\n<h1>{2}</h1>\n<p>{3}</p>\n{4}"
                      "<details><summary>Runs</summary>\n{5}</details>\n</html>\n",
                      page_start, head, escaped(studies.title), escaped(runs.sentence()), sections,
                      html_of(runs.table))};
}

}  // namespace dist::report
