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
  int cpu_threads;                       // Zero if the back end is a GPU.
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
  // It is rough, and shows if the whole method is worth its time.
  bool is_quick = false;

  [[nodiscard]] std::string name() const;
  bool operator==(const Filler&) const = default;
};

// What methods found on nearly the same cells, from which they can go on.
struct FillMemory {
  std::map<std::string, std::vector<float>> cells;
  std::map<std::string, std::vector<CpModel<double>>> models;
};

// Runs methods on an array, less some hidden cells, and keeps what they share.
class FillRunner {
 public:
  FillRunner(const GappyArray& x, std::vector<std::size_t> hidden, const FillTools& tools,
             FillMemory earlier = {})
      : x_(x), hidden_(std::move(hidden)), tools_(tools), memory_(std::move(earlier)) {}

  [[nodiscard]] GappyArray run(const Filler& method);
  [[nodiscard]] const std::vector<std::size_t>& hidden() const { return hidden_; }
  // For the same array with no cell hidden.
  [[nodiscard]] FillMemory take_memory() { return std::move(memory_); }

 private:
  [[nodiscard]] GappyArray visible() const;
  [[nodiscard]] GappyArray by_unfoldings(const GappyArray& x, const Filler& method);
  // x with the values that this method found.
  [[nodiscard]] GappyArray recalled(GappyArray x, const Filler& method) const;
  [[nodiscard]] GappyArray by_cp(const GappyArray& x, const Filler& method);

  const GappyArray& x_;
  std::vector<std::size_t> hidden_;
  const FillTools& tools_;
  FillMemory memory_;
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
