#pragma once

#include "base/config/schema.hpp"
#include "formats/text/options.hpp"

namespace dist::problem {

// Adds the keys separator, decimal and header to the schema's current table.
void declare_table_keys(config::Schema& schema, formats::TableOptions& options);

// Adds the key missing.
void declare_missing(config::Schema& schema, formats::TableOptions& options);

}  // namespace dist::problem
