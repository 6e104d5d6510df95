#include "models/tucker/chained_subspaces.hpp"

#include "models/tucker/standard_form.hpp"

namespace modeweave::detail {
namespace {

class ChainedSubspaces final : public Subspaces {
 public:
  ChainedSubspaces(std::unique_ptr<TtmChain> chain, const std::vector<std::size_t>& ranks)
      : chain_(std::move(chain)), axes_(chain_->mode_order()) {
    for (const std::size_t mode : axes_) core_.sizes.push_back(ranks[mode]);
  }

  [[nodiscard]] ModeOrder axes() const override { return axes_; }

  void set_factors(std::vector<Matrix<double>> columns) override {
    columns_ = std::move(columns);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode)
      chain_->set_factor(mode, columns_[mode].view().transposed());
    chain_->leave_out(axes_[0], false);
    core_.fold(0, chain_->core());
  }

  void improve(std::size_t mode) override {
    const auto axis = static_cast<std::size_t>(std::ranges::find(axes_, mode) - axes_.begin());
    const std::size_t rank = core_.sizes[axis];
    const std::size_t width = core_.cells.size() / rank;
    const int steps = steps_for(chain_->stored_rows(mode), width);
    chain_->leave_out(mode, steps > 1);
    for (int step = 0; step < steps; ++step) {
      const Matrix<double> right = orthonormal_rows(core_.unfolded(axis), std::min(rank, width));
      columns_[mode] = orthonormal_rows(chain_->times(right.view()), rank);
      chain_->set_factor(mode, columns_[mode].view().transposed());
      core_.fold(axis, chain_->core());
    }
  }

  [[nodiscard]] Matrix<double> factor(std::size_t mode) override { return columns_[mode]; }
  [[nodiscard]] std::vector<double> core() override { return core_.cells; }
  void set_core(std::vector<double> cells) override { core_.cells = std::move(cells); }

 private:
  std::unique_ptr<TtmChain> chain_;
  ModeOrder axes_;
  std::vector<Matrix<double>> columns_;
  Core core_;
};

}  // namespace

std::unique_ptr<Subspaces> subspaces_of(Engine<double>& engine,
                                        const std::vector<std::size_t>& ranks, DType precision) {
  if (std::unique_ptr<Subspaces> own = engine.subspaces(ranks, precision)) return own;
  return std::make_unique<ChainedSubspaces>(engine.ttm_chain(ranks, precision), ranks);
}

}  // namespace modeweave::detail
