#include <cmath>
#include <dist/dist.hpp>

#include "support/catch.hpp"

TEST_CASE("a frame is fitted by its levels and gaps, and its columns must fit it") {
  const std::vector<double> sizes{1, 2, NAN, 4, 5, 6};
  const std::vector<std::int32_t> cities{0, 1, 0, 1, -1, 0};
  const std::vector<double> labels{12, 4, 7, 8, 3, 22};  // twice the size, and 10 more in Oslo
  dist::Frame frame{.rows = 6};
  frame.columns.push_back({.name = "size", .numbers = sizes});
  frame.columns.push_back({.name = "city", .codes = cities, .words = {"Oslo", "Lima"}});
  const dist::TrainOptions options{.loss = "squared", .l2 = 1e-8};

  const dist::Fit fit = dist::train({.frame = &frame}, labels, options);
  CHECK(fit.feature_names() ==
        std::vector<std::string>{"size", "size=missing", "city=Lima", "city=Oslo", "city=missing"});
  const std::vector<double> found = fit.predict({.frame = &frame});
  for (std::size_t i = 0; i < labels.size(); ++i) CHECK(std::abs(found.at(i) - labels[i]) < 1e-3);

  frame.columns[1].words.pop_back();
  CHECK_THROWS_AS(dist::train({.frame = &frame}, labels, options), dist::BadInput);
  frame.columns.pop_back();
  CHECK_THROWS_AS(fit.encode(frame), dist::BadInput);
}
