#pragma once

#include "formats/text/table_keys.hpp"
#include "jobs/job.hpp"

namespace dist::jobs {

using problem::declare_table_keys;

// Collective. Says how a table was read, and keeps that in the manifest.
void record_reading(Context& context, const formats::TableReading& reading);

}  // namespace dist::jobs
