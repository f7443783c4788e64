#include <cmath>

#include "runner/report/plots.hpp"
#include "runner/report/svg.hpp"
#include "support/catch.hpp"

using namespace dist::report;

namespace {

std::string ticks_of(Scale scale, const std::vector<double>& values) {
  std::string text;
  const Axis axis(scale, values);
  for (const Tick& tick : axis.ticks()) {
    text += tick.label + (tick.exponent.empty() ? "" : "^") + tick.exponent + ";";
  }
  return text;
}

}  // namespace

TEST_CASE("ticks are round, and span the data") {
  CHECK(ticks_of(Scale::from_zero, {0.3, 0.55}) == "0;0.1;0.2;0.3;0.4;0.5;0.6;");
  CHECK(ticks_of(Scale::linear, {11, 14.5}) == "11;11.5;12;12.5;13;13.5;14;14.5;");
  CHECK(ticks_of(Scale::counts, {0, 2}) == "0;1;2;");
  CHECK(ticks_of(Scale::log, {3, 40}) == "2;5;10;20;50;");
  CHECK(ticks_of(Scale::log, {2e-6, 5e-3, 0, NAN}) == "10^−6;10^−5;10^−4;10^−3;10^−2;");
  CHECK(ticks_of(Scale::doubling, {1, 6}) == "1;2;4;8;");
  CHECK(ticks_of(Scale::bytes, {512, 2048}) == "512 B;1 KiB;2 KiB;");
}

TEST_CASE("every value that an axis can show falls inside it") {
  const auto scale = GENERATE(Scale::linear, Scale::from_zero, Scale::counts, Scale::log,
                              Scale::doubling, Scale::bytes);
  using Values = std::vector<double>;
  for (const Values& values : {Values{}, Values{0}, Values{1}, Values{-3, -3}, Values{0.7, 0.7},
                               Values{1e-300, 1e-17, 1e17}, Values{5, 1e308, HUGE_VAL}}) {
    CAPTURE(scale, values);
    const Axis axis(scale, values);
    CHECK((1 < axis.ticks().size() && axis.ticks().size() < 11));
    for (const double value : values) {
      if (axis.can_show(value)) CHECK(std::abs(axis.share(value) - 0.5) < 0.5001);
    }
  }
}

TEST_CASE("a long curve stays small, and an empty plot is left out") {
  LinePlot plot{"t", "", {"x"}, {"y", Scale::log}, {{"zeros", {{1, {0}}}}}};
  CHECK(!draw(plot));
  for (int i = 0; i < 100'000; ++i)
    plot.curves[0].samples.push_back({1.0 * i, {std::exp(-i / 1e4)}});
  CHECK(draw(plot)->svg.size() < 20'000);
}

TEST_CASE("markup, control characters and broken UTF-8 become plain text") {
  CHECK(escaped("<a b=\"c\">&\x1b\xff") == "&lt;a b=&quot;c&quot;&gt;&amp; \uFFFD");
}
