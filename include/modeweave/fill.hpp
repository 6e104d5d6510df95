#pragma once

#include <functional>
#include <optional>
#include <string>

#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

struct FillOptions {
  /// Chooses the cells that are hidden, and CP's starts.
  std::uint64_t seed = 0;
  /// Called on the caller's thread after each method is tried, with the lowest error so far.
  std::function<void(std::size_t tried, double rmse)> progress = {};
  /// Cells that are never known along this axis, as on land in maps of the sea, stay NaN.
  std::optional<std::size_t> keep_gaps = {};
  /// For each axis, where its indices lie. An empty list means 0, 1, 2 and so on.
  std::vector<std::vector<double>> positions = {};
};

struct FillMethod {
  std::string name;
  /// On the hidden cells.
  double rmse = 0;
  /// Its share of the blend.
  double weight = 0;
};

struct Filled {
  /// With the last mode fastest. The known cells are the input's.
  std::vector<double> cells;
  /// The blend's, on the hidden cells. Zero if there were no gaps, and NaN if none could be hidden.
  double expected_rmse = 0;
  /// All that were tried, by falling weight.
  std::vector<FillMethod> methods;
  std::vector<std::string> warnings;
  /// Where the true RMSE probably lies, from how much the hidden gaps differ.
  std::pair<double, double> rmse_interval = {};
};

/// Fills the cells that are NaN, in an array of order 2 to 4. It hides some known cells in the
/// pattern of the gaps, tries several methods on those, and blends the ones that help.
Filled fill(const DenseView<double>& x, const FillOptions& options = {},
            const Resources& resources = {});

}  // namespace modeweave
