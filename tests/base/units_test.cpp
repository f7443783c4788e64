#include "base/units.hpp"

#include "base/error.hpp"
#include "base/machine.hpp"
#include "support/catch.hpp"

using namespace dist;

TEST_CASE("counts are read as people type them") {
  CHECK(parse_count("1e6") == 1'000'000);
  CHECK(parse_count(" +1_000 ") == 1000);
  CHECK(parse_count("9007199254740993") == 9007199254740993);
  for (const char* bad : {"", "1.5", "1,000", "1e30", "nan", "inf", "12x", "+-1", "true"}) {
    CAPTURE(bad);
    CHECK(!parse_count(bad));
  }
}

TEST_CASE("durations and sizes need known units, and are spelled back exactly") {
  CHECK(parse_duration("20ms") == 0.02);
  CHECK(parse_duration("1h 30m") == 5400.0);
  CHECK(parse_duration("0") == 0.0);
  CHECK(parse_size("1.5 MiB") == 3 << 19);
  CHECK(parse_size("64k") == 65536);
  CHECK(parse_size("2GB") == 2'000'000'000);
  for (const char* bad : {"", "-1s", "-1KiB", "1.5", "1 fortnight", "s", "1MiB2"}) {
    CAPTURE(bad);
    CHECK(!parse_duration(bad));
    CHECK(!parse_size(bad));
  }
  for (const double seconds : {0.0, 1e-7, 0.02, 1.5, 90.0, 600.0, 86400.0}) {
    CHECK(parse_duration(spell_duration(seconds)) == seconds);
  }
  CHECK(spell_duration(600) == "10m");
  CHECK(spell_size(65536) == "64KiB");
  CHECK(spell_size(65537) == "65537");
}

TEST_CASE("figures for people keep three digits") {
  CHECK(format_count(-1234567) == "-1,234,567");
  CHECK(format_count(-123) == "-123");
  CHECK(format_duration(0.99999) == "1 s");
  CHECK(format_duration(125) == "2m 05s");
  CHECK(format_size(1023 << 10) == "1023 KiB");
}

TEST_CASE("what cannot fit in memory is refused, with both sizes") {
  CHECK_NOTHROW(require_memory(1024, "a page"));
  CHECK_THROWS_WITH(require_memory(0x1p50, "the model"),
                    mentions("the model needs about 1024 TiB"));
  CHECK_THROWS_AS(require_memory(1e300, "the model"), InputError);
  CHECK(peak_memory() > 1 << 20);
}
