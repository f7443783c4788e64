#include "runner/report/plots.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "runner/report/svg.hpp"

namespace dist::report {
namespace {

constexpr double figure_width = 540;
constexpr double margin = 14;
constexpr double line_height = 19;

// From Okabe and Ito's and Tol's sets, which the colour-blind can tell apart. With five shapes
// beside nine colours, 45 curves all look different, and the first five also in black and white.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                             "#56b4e9", "#999933", "#332288", "#882255"};
constexpr std::array shapes{"m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0-6.6 0", "m-3-3h6v6h-6z",
                            "m0-4 3.8 7h-7.6z", "m0-4.2 4.2 4.2-4.2 4.2-4.2-4.2z",
                            "m0 4 3.8-7h-7.6z"};

double widest(const auto& items, const auto& label_of) {
  double width = 0;
  for (const auto& item : items) width = std::max(width, text_width(label_of(item)));
  return width;
}

// The plotting area.
struct Frame {
  double left;
  double top;
  double right;
  double bottom;

  double x(double share) const { return left + share * (right - left); }
  double y(double share) const { return bottom - share * (bottom - top); }
};

// Returns where it ends.
double draw_x_axis(Svg& svg, const Frame& frame, const Axis& axis, const std::string& title) {
  for (const Tick& tick : axis.ticks()) {
    const double x = frame.x(axis.share(tick.value));
    svg.line(x, frame.top, x, frame.bottom, Svg::grid);
    svg.line(x, frame.bottom, x, frame.bottom + 4, Svg::ink);
    svg.tick_label(x, frame.bottom + 15, Anchor::middle, tick);
  }
  svg.line(frame.left, frame.bottom, frame.right, frame.bottom, Svg::ink);
  svg.text(frame.x(0.5), frame.bottom + 36, Anchor::middle, title);
  return frame.bottom + 50;
}

void draw_y_axis(Svg& svg, const Frame& frame, const Axis& axis, const std::string& title) {
  for (const Tick& tick : axis.ticks()) {
    const double y = frame.y(axis.share(tick.value));
    if (y < frame.bottom - 1) svg.line(frame.left, y, frame.right, y, Svg::grid);
    svg.line(frame.left - 4, y, frame.left, y, Svg::ink);
    svg.tick_label(frame.left - 8, y, Anchor::end, tick);
  }
  svg.line(frame.left, frame.top, frame.left, frame.bottom, Svg::ink);
  svg.upright_text(margin, frame.y(0.5), Anchor::middle, title);
}

// Lays the labels out in columns from `top` down, with key(k, x, y) drawing what stands before
// each, and ends the drawing.
std::string finish_with_legend(Svg& svg, const std::string& title, double width, double top,
                               const std::vector<std::string>& labels, const auto& key) {
  constexpr double key_width = 30;
  const double column_width = key_width + widest(labels, std::identity{}) + 8;
  width = std::max(width, column_width + 2 * margin);
  const auto fitting = static_cast<std::size_t>((width - 2 * margin) / column_width);
  const std::size_t columns = std::clamp<std::size_t>(fitting, 1, labels.size());
  const double left = (width - column_width * static_cast<double>(columns)) / 2;
  double y = top - line_height / 2;
  for (std::size_t k = 0; k < labels.size(); ++k) {
    if (k % columns == 0) y += line_height;
    const double x = left + column_width * static_cast<double>(k % columns);
    key(k, x, y);
    svg.text(x + key_width, y, Anchor::start, labels[k]);
  }
  return svg.finish(width, y + margin, title);
}

struct Pen {
  const char* colour;
  const char* shape;  // null for a guide

  std::string stroke() const {
    return fmt::format(R"(fill="none" stroke="{}" {})", colour,
                       shape != nullptr ? R"(stroke-width="1.6" stroke-linejoin="round")"
                                        : R"(stroke-width="1.3" stroke-dasharray="5 4")");
  }
  void mark(Svg& svg, double x, double y, const std::string& hint) const {
    if (shape == nullptr) return;
    svg.add(R"(<path d="M{:.1f} {:.1f}{}" fill="{}"><title>{}</title></path>)", x, y, shape, colour,
            escaped(hint));
  }
};

// A long curve is drawn from its points that lie a pixel apart, with a marker now and then.
void draw_curve(Svg& svg, const Frame& frame, const Axis& x_axis, const Axis& y_axis,
                const Curve& curve, const Pen& pen) {
  constexpr std::size_t most_markers = 30;
  const double marker_gap = curve.samples.size() > most_markers ? 45 : 0;
  const auto y_of = [&](double value) { return frame.y(y_axis.share(value)); };
  std::string path;
  std::array<double, 2> drawn{-HUGE_VAL, 0};
  double marked = -HUGE_VAL;
  for (const Sample& sample : curve.samples) {
    const double x = frame.x(x_axis.share(sample.x));
    const double y = y_of(sample.y.middle);
    const bool is_last = &sample == &curve.samples.back();
    if (!is_last && std::abs(x - drawn[0]) < 1 && std::abs(y - drawn[1]) < 1) continue;
    drawn = {x, y};
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x, y);
    if (sample.y.low < sample.y.high && y_axis.can_show(sample.y.low)) {
      svg.add(
          R"(<path d="M{:.1f} {:.1f}h5h-2.5V{:.1f}h-2.5h5" fill="none" stroke="{}" opacity=".6"/>)",
          x - 2.5, y_of(sample.y.low), y_of(sample.y.high), pen.colour);
    }
    if (!is_last && std::abs(x - marked) < marker_gap) continue;
    marked = x;
    pen.mark(svg, x, y,
             fmt::format("{}: {:.4g} at {:.9g}", curve.label, sample.y.middle, sample.x));
  }
  svg.add(R"(<path d="{}" {} pointer-events="none"/>)", path, pen.stroke());
}

// From pale yellow to dark blue, with the lightness falling all the way.
std::string heat(double share) {
  constexpr std::array<std::array<double, 3>, 3> stops{
      {{255, 250, 205}, {70, 175, 190}, {15, 35, 100}}};
  const std::size_t from = share < 0.5 ? 0 : 1;
  const auto channel = [&](std::size_t c) {
    return std::lround(
        std::lerp(stops[from][c], stops[from + 1][c], 2 * share - static_cast<double>(from)));
  };
  return fmt::format(R"(fill="#{:02x}{:02x}{:02x}")", channel(0), channel(1), channel(2));
}

// Returns where it ends.
double draw_heat_scale(Svg& svg, const Frame& bar, const Axis& axis, const std::string& title) {
  constexpr int steps = 64;
  const double height = (bar.bottom - bar.top) / steps;
  for (int k = 0; k < steps; ++k) {
    svg.box(bar.left, bar.bottom - (k + 1) * height, bar.right - bar.left, height + 0.5,
            heat((k + 0.5) / steps));
  }
  for (const Tick& tick : axis.ticks()) {
    const double y = bar.y(axis.share(tick.value));
    svg.line(bar.right, y, bar.right + 4, y, Svg::ink);
    svg.tick_label(bar.right + 7, y, Anchor::start, tick);
  }
  const double x = bar.right + 22 + widest(axis.ticks(), std::mem_fn(&Tick::label));
  svg.upright_text(x, bar.y(0.5), Anchor::middle, title);
  return x + margin;
}

}  // namespace

Spread spread_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return {median, values.front(), values.back()};
}

std::optional<Figure> draw(const LinePlot& plot) {
  const Axis any_x(plot.x.scale, {});
  const Axis any_y(plot.y.scale, {});
  std::vector<Curve> curves;
  std::vector<std::string> labels;
  std::vector<Pen> pens;
  std::vector<double> xs;
  std::vector<double> ys;
  std::size_t count = 0;
  for (Curve curve : plot.curves) {
    // Counted even if empty, so that a curve has the same pen in neighbouring plots.
    const std::size_t k = curve.is_guide ? 0 : count++;
    std::erase_if(curve.samples, [&](const Sample& sample) {
      return !any_x.can_show(sample.x) || !any_y.can_show(sample.y.middle);
    });
    if (curve.samples.empty()) continue;
    for (const Sample& sample : curve.samples) {
      xs.push_back(sample.x);
      ys.insert(ys.end(), {sample.y.middle, sample.y.low, sample.y.high});
    }
    pens.push_back(curve.is_guide ? Pen{"#222", nullptr}
                                  : Pen{colours[k % colours.size()], shapes[k % shapes.size()]});
    labels.push_back(curve.label);
    curves.push_back(std::move(curve));
  }
  if (curves.empty()) return std::nullopt;

  const Axis x_axis(plot.x.scale, xs);
  const Axis y_axis(plot.y.scale, ys);
  const double ticks_width = widest(y_axis.ticks(), [](auto& t) { return t.label + t.exponent; });
  const Frame frame{2 * margin + 8 + std::max(ticks_width, 24.0), margin, figure_width - 2 * margin,
                    290};
  Svg svg;
  const double bottom = draw_x_axis(svg, frame, x_axis, plot.x.title);
  draw_y_axis(svg, frame, y_axis, plot.y.title);
  for (std::size_t k = 0; k < curves.size(); ++k)
    draw_curve(svg, frame, x_axis, y_axis, curves[k], pens[k]);
  const auto key = [&](std::size_t k, double x, double y) {
    svg.line(x, y, x + 24, y, pens[k].stroke());
    pens[k].mark(svg, x + 12, y, labels[k]);
  };
  return Figure{plot.title, plot.caption,
                finish_with_legend(svg, plot.title, figure_width, bottom, labels, key)};
}

void BarPlot::drop_empty_parts() {
  for (auto part = std::ssize(part_labels) - 2; part >= 0; --part) {
    if (std::ranges::any_of(bars, [&](const Bar& bar) { return bar.parts[part] > 0; })) continue;
    part_labels.erase(part_labels.begin() + part);
    for (Bar& bar : bars) bar.parts.erase(bar.parts.begin() + part);
  }
}

std::optional<Figure> draw(const BarPlot& plot) {
  if (plot.bars.empty()) return std::nullopt;
  std::vector<double> totals;
  totals.reserve(plot.bars.size());
  for (const Bar& bar : plot.bars)
    totals.push_back(std::accumulate(bar.parts.begin(), bar.parts.end(), 0.0));
  const Axis axis(Scale::from_zero, totals);
  const auto count = static_cast<double>(plot.bars.size());
  const double pitch = std::clamp(276 / count, line_height, 46.0);
  const double left = margin + 8 + widest(plot.bars, std::mem_fn(&Bar::label));
  const double width = std::max(figure_width, left + 300);
  const Frame frame{left, margin, width - 2 * margin, margin + pitch * count};
  const auto fill = [&](std::size_t part) {
    return fmt::format(R"(fill="{}")",
                       part + 1 == plot.part_labels.size() ? "#bbb" : colours.at(part));
  };

  Svg svg;
  const double bottom = draw_x_axis(svg, frame, axis, plot.axis_title);
  double y = frame.top + pitch / 2;
  for (const Bar& bar : plot.bars) {
    svg.text(left - 8, y, Anchor::end, bar.label);
    double x = left;
    for (std::size_t part = 0; part < bar.parts.size(); ++part) {
      const double length = frame.x(axis.share(bar.parts[part])) - left;
      svg.box(x, y - 0.35 * pitch, length, 0.7 * pitch, fill(part),
              fmt::format("{}: {:.4g}", plot.part_labels[part], bar.parts[part]));
      x += length;
    }
    y += pitch;
  }
  const auto key = [&](std::size_t k, double x, double at) {
    svg.box(x + 10, at - 6, 14, 12, fill(k));
  };
  return Figure{plot.title, plot.caption,
                finish_with_legend(svg, plot.title, width, bottom, plot.part_labels, key)};
}

std::optional<Figure> draw(const HeatMap& map) {
  if (map.cells.empty()) return std::nullopt;
  constexpr double side = 330;
  std::vector<double> values;
  values.reserve(map.cells.size());
  for (const HeatCell& cell : map.cells) values.push_back(cell.value);
  const Axis axis(Scale::from_zero, values);
  const double pitch = side / static_cast<double>(map.labels.size());
  const double label_room = margin + 6 + widest(map.labels, std::identity{});
  const Frame frame{label_room, margin, label_room + side, margin + side};

  Svg svg;
  svg.box(frame.left, frame.top, side, side, R"(fill="#f1f1f1")");
  const auto every = static_cast<std::size_t>(std::ceil(15 / pitch));
  for (std::size_t k = 0; k < map.labels.size(); k += every) {
    const double middle = (static_cast<double>(k) + 0.5) * pitch;
    svg.text(frame.left - 6, frame.top + middle, Anchor::end, map.labels[k]);
    svg.upright_text(frame.left + middle, frame.bottom + 6, Anchor::end, map.labels[k]);
  }
  for (const HeatCell& cell : map.cells) {
    const double x = frame.left + cell.column * pitch;
    const double y = frame.top + cell.row * pitch;
    const double share = axis.share(cell.value);
    const std::string figure = fmt::format("{:.{}f}", cell.value,
                                           cell.value < 10    ? 2
                                           : cell.value < 100 ? 1
                                                              : 0);
    svg.box(x, y, pitch, pitch, heat(share) + R"( shape-rendering="crispEdges")",
            fmt::format("{} to {}: {}", map.labels[cell.row], map.labels[cell.column], figure));
    if (cell.marked) {
      svg.box(x + 1, y + 1, pitch - 2, pitch - 2,
              R"(fill="none" stroke="#d55e00" stroke-width="2")");
    }
    if (text_width(figure) + 6 > pitch) continue;
    svg.text(x + pitch / 2, y + pitch / 2, Anchor::middle, figure,
             share > 0.6 ? R"(fill="#fff")" : "");
  }
  const Frame bar{frame.right + margin, frame.top, frame.right + 2 * margin, frame.bottom};
  const double width = draw_heat_scale(svg, bar, axis, map.quantity);
  return Figure{map.title, map.caption, svg.finish(width, frame.bottom + label_room, map.title)};
}

}  // namespace dist::report
