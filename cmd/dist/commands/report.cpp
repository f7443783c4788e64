#include "runner/report/report.hpp"

#include "base/files.hpp"
#include "commands/commands.hpp"
#include "runner/record/folder.hpp"

namespace dist::cli {
namespace {

ExitStatus run_report(const Arguments& arguments) {
  const report::Report report = report::make_report(arguments.operands);
  const std::string path = arguments.value("output").value_or(
      record::path_in(arguments.operands.front(), "report.html"));
  require_replaceable(path, "a report",
                      [](auto start) { return start.starts_with(report::page_start); });
  write_atomically(path, report.page);
  print(report.text + "report: " + path + "\n");
  return ExitStatus::done;
}

}  // namespace

Command report_command() {
  return {
      .name = "report",
      .summary = "Print the key table, and write tables and plots to one HTML file",
      .operands = {{"DIR", "A run, a sweep, or a folder of them", Operand::Count::one_or_more}},
      .flags = {{"output", "FILE",
                 "Where to write the page (default: report.html in the first DIR)", 'o'}},
      .examples = {{"dist report runs/scaling", "plot the speed-up of a sweep over ranks"},
                   {"dist report runs/before runs/after -o compared.html", "compare two studies"}},
      .run = run_report};
}

}  // namespace dist::cli
