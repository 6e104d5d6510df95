// A tensor, or a part of one, as the choice of a rank sees it.
#pragma once

#include <memory>

#include "modeweave/cp.hpp"

namespace modeweave::detail {

class RankData {
 public:
  virtual ~RankData() = default;

  [[nodiscard]] virtual const Shape& shape() const = 0;
  [[nodiscard]] virtual CpModel<double> fit(std::size_t rank, const CpOptions& options) const = 0;
  [[nodiscard]] virtual double core_consistency(const CpModel<double>& model) const = 0;
  // Only those slices. Null if they are all zeros.
  [[nodiscard]] virtual std::unique_ptr<RankData> part(std::size_t mode,
                                                       const std::vector<bool>& is_kept) const = 0;
};

}  // namespace modeweave::detail
