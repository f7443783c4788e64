#include "jobs/tables.hpp"

namespace dist::jobs {

void record_reading(Context& context, const formats::TableReading& reading) {
  record::Value columns = record::Value::list();
  for (const auto& [name, role] : reading.columns) {
    columns.push(record::Value::object({{"name", name}, {"role", role}}));
  }
  context.describe_input(reading.path, reading.line(),
                         record::Value::object({{"separator", reading.separator},
                                                {"decimal", std::string(1, reading.decimal)},
                                                {"header_line", reading.header_line},
                                                {"rows", reading.rows},
                                                {"columns", columns}}));
}

}  // namespace dist::jobs
