// Stout's method: one isotonic regression from each end gives the error of every split.
#include "objective/prox/unimodal.hpp"

#include <algorithm>
#include <vector>

namespace modeweave::detail {
namespace {

// Pools adjacent violators, as values are added.
class RisingFit {
 public:
  explicit RisingFit(bool nonnegative) : nonnegative_(nonnegative) {}

  // Gives the weighted sum of squares that the fit explains so far.
  double add(double value, double weight) {
    Pool pool{value, weight, 1, 0};
    for (; !pools_.empty() && pools_.back().mean >= pool.mean; pools_.pop_back()) {
      const Pool& last = pools_.back();
      pool.weight += last.weight;
      pool.mean += (last.mean - pool.mean) * (last.weight / pool.weight);
      pool.count += last.count;
    }
    pool.explained =
        (pools_.empty() ? 0 : pools_.back().explained) + pool.weight * level(pool) * level(pool);
    return pools_.emplace_back(pool).explained;
  }

  template <class Out>
  void write(Out out) const {
    for (const Pool& pool : pools_) out = std::fill_n(out, pool.count, level(pool));
  }

 private:
  struct Pool {
    double mean;
    double weight;
    std::size_t count;
    double explained;  // With the pools before it.
  };

  [[nodiscard]] double level(const Pool& pool) const {
    return nonnegative_ ? std::max(pool.mean, 0.0) : pool.mean;
  }

  bool nonnegative_;
  std::vector<Pool> pools_;
};

}  // namespace

void make_unimodal(std::span<double> values, std::span<const double> weights, bool nonnegative) {
  const std::size_t size = values.size();
  std::vector<double> explained(size + 1);  // If this many rise.
  RisingFit left(nonnegative);
  RisingFit right(nonnegative);
  for (std::size_t i = 0, j = size - 1; i < size; ++i, --j) {
    explained[i + 1] += left.add(values[i], weights[i]);
    explained[j] += right.add(values[j], weights[j]);
  }
  const auto split =
      static_cast<std::size_t>(std::ranges::max_element(explained) - explained.begin());
  left = right = RisingFit(nonnegative);
  for (std::size_t i = 0; i < split; ++i) left.add(values[i], weights[i]);
  for (std::size_t j = size; j-- > split;) right.add(values[j], weights[j]);
  left.write(values.begin());
  right.write(values.rbegin());
}

}  // namespace modeweave::detail
