#pragma once

#include "formats/text/options.hpp"
#include "jobs/job.hpp"

namespace dist::jobs {

// Collective. Says how a table was read, and keeps that in the manifest.
void record_reading(Context& context, const formats::TableReading& reading);

}  // namespace dist::jobs
