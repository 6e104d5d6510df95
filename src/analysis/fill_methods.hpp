// The methods that `fill` chooses among.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/low_rank_fills.hpp"
#include "modeweave/cp.hpp"
#include "modeweave/fill.hpp"

namespace modeweave::detail {

struct FillTools {
  TubalBackend& backend;
  std::function<CpModel<double>(const DenseView<double>&, std::size_t rank, const CpOptions&)>
      fit_cp;
  std::uint64_t seed;
  std::optional<std::size_t> keep_gaps;  // As in FillOptions.
};

struct Filler {
  enum class Kind {
    interpolation,
    average,
    unfoldings,
    truncated,
    cp,
    balanced_cp,
    tubal_fft,
    tubal_learnt
  };

  Kind kind;
  std::size_t axis = 0;
  // Square roots steady the variance of counts.
  bool takes_roots = false;

  [[nodiscard]] std::string name() const;
  bool operator==(const Filler&) const = default;
};

// Runs methods on one array, and keeps what they share.
class FillRunner {
 public:
  FillRunner(GappyArray x, const FillTools& tools) : x_(std::move(x)), tools_(tools) {}

  [[nodiscard]] GappyArray run(const Filler& method);

 private:
  struct Prepared {
    GappyArray x;
    GappyArray by_unfoldings;  // Empty until it is needed.
  };

  Prepared& prepared(bool takes_roots);
  [[nodiscard]] GappyArray by_cp(const GappyArray& x) const;

  GappyArray x_;
  const FillTools& tools_;
  std::array<std::optional<Prepared>, 2> prepared_;
};

// A blend's errors on the known cells that were hidden from it.
struct Tested {
  Filled filled;
  HiddenCells hidden;
  std::vector<double> errors;
};

// x has a gap and a known cell, and its values are about 1 in size.
Tested fill_by_best_blend(const GappyArray& x, const FillTools& tools,
                          const std::function<void(std::size_t, double)>& progress);

// The same, but no slice is left to the mercy of others with larger units.
Filled fill_in_each_unit(const GappyArray& x, const FillTools& tools,
                         const std::function<void(std::size_t, double)>& progress);

}  // namespace modeweave::detail
