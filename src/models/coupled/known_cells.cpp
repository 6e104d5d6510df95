#include "models/coupled/known_cells.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/line.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kMomentLanes = 8;

}  // namespace

MomentLayout::MomentLayout(std::size_t columns)
    : rank(columns),
      matrix_start(round_up(rank, kMomentLanes)),
      width(matrix_start + round_up(rank * (rank + 1) / 2, kMomentLanes)) {}

KnownCells::KnownCells(const CoupledBlock& block, std::size_t number, int workers)
    : threads(workers) {
  const std::size_t order = block.cells.order();
  if (order < 2) refuse("block ", number, " has one mode, but needs at least two");
  check_mode(block.shared_mode, order);
  ModeOrder modes = natural_order(order);
  std::rotate(modes.begin(), modes.begin() + static_cast<std::ptrdiff_t>(block.shared_mode),
              modes.begin() + static_cast<std::ptrdiff_t>(block.shared_mode) + 1);
  for (const std::size_t mode : modes) shape.push_back(block.cells.shape()[mode]);
  Coo<double> coo = block.cells.to_coo(threads);
  values = std::move(coo.values);
  coords = Matrix<Index>(count(), order);
  has_subject.resize(shape[0]);
  for (std::size_t cell = 0; cell < count(); ++cell) {
    for (std::size_t m = 0; m < order; ++m)
      coords(cell, m) = static_cast<Index>(coo.coords(cell, modes[m]));
    has_subject[coords(cell, 0)] = true;
    scale = std::max(scale, std::abs(values[cell]));
  }
  if (count() == 0) refuse("block ", number, " has no known cell");
  if (scale == 0) refuse("block ", number, " is all zeros: there is nothing to fit");
  for (double& value : values) value /= scale;
  const double size = std::sqrt(inner_product(values, values) / static_cast<double>(count()));
  for (double& value : values) value /= size;
  scale *= size;
}

Factor KnownCells::normal_equations(std::size_t mode, const std::vector<const Factor*>& moments,
                                    const MomentLayout& layout) const {
  std::array<std::pair<std::size_t, const double*>, kMaxOrder> others{};
  for (std::size_t m = 0, n = 0; m < shape.size(); ++m) {
    if (m != mode) others[n++] = {m, moments[m]->data()};
  }
  const int workers = count() * layout.width < 1 << 20 ? 1 : threads;
  const std::size_t share = ceil_div(count(), static_cast<std::size_t>(workers));
  std::vector<Factor> sums(ceil_div(count(), share));
  parallel_chunks(count(), share, workers, [&](auto part, auto begin, auto end) {
    sums[part] = Factor(shape[mode], layout.width, 0);
    vectorized([=, out = sums[part].data(), order = shape.size(), indices = coords.data(),
                known = values.data()](auto bytes) {
      using Moments = Line<double, bytes>;
      for (std::size_t cell = begin; cell < end; ++cell) {
        const Index* const index = indices + cell * order;
        const auto row = [&](std::size_t n, std::size_t place) {
          return Moments::at(others[n].second + index[others[n].first] * layout.width + place);
        };
        for (std::size_t place = 0; place < layout.width; place += kMomentLanes) {
          Moments product =
              row(0, place) * Moments::of(place < layout.matrix_start ? known[cell] : 1);
          for (std::size_t n = 1; n + 1 < order; ++n) product = product * row(n, place);
          double* const sum = out + index[mode] * layout.width + place;
          (Moments::at(sum) + product).store(sum);
        }
      }
    });
  });
  for (std::size_t part = 1; part < sums.size(); ++part)
    std::ranges::transform(cells_of(sums[0]), cells_of(sums[part]), sums[0].data(), std::plus{});
  return std::move(sums[0]);
}

double KnownCells::squared_error(const std::vector<const Factor*>& means) const {
  double errors = 0;
  for_each_term(means, [&](std::size_t cell, const std::vector<double>& terms) {
    const double error = values[cell] - std::accumulate(terms.begin(), terms.end(), 0.0);
    errors += error * error;
  });
  return errors;
}

}  // namespace modeweave::detail
