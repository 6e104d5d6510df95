#include "core/blas.hpp"
#include "core/converted.hpp"
#include "fpga/accelerator.hpp"
#include "fpga/backends.hpp"

namespace modeweave::detail {
namespace fpga {
namespace {

class CardWorkspace final : public CpWorkspace<float> {
 public:
  CardWorkspace(const Bitif& tensor, Card& card, std::unique_ptr<CpWorkspace<float>> host,
                std::uint64_t& cycles, int threads)
      : host_(std::move(host)),
        accelerator_(tensor, card, host_->value_scale().scale, threads),
        cycles_(cycles) {}

  [[nodiscard]] const Shape& shape() const override { return host_->shape(); }
  [[nodiscard]] ValueScale value_scale() const override { return host_->value_scale(); }

  void set_factor(std::size_t mode, MatrixView<float> factor) override {
    factors_[mode] = converted<float>(factor);
  }
  [[nodiscard]] Matrix<float> take_factor(std::size_t mode) override {
    return std::move(factors_[mode]);
  }

  ModeSummary update_mode(std::size_t mode, const RowRule& rule) override {
    const Matrix<double> sums = converted<double>(
        accelerator_.mttkrp({factors_[0].view(), factors_[1].view(), factors_[2].view()}, mode)
            .view());
    cycles_ = accelerator_.cycles().total;
    const std::size_t rank = sums.cols();
    Matrix<double> rows = sums;
    for (const Matrix<double>& step : rule.steps) {
      Matrix<double> next(rows.rows(), rank);
      multiply(rows.view(), step.view(), next.data(), rank);
      rows = std::move(next);
    }
    factors_[mode] = converted<float>(rows.view());
    ModeSummary summary{Matrix<double>(rank, rank), std::vector<double>(rank)};
    multiply(rows.view().transposed(), rows.view(), summary.gram.data(), rank);
    for (std::size_t i = 0; i < rows.rows(); ++i) {
      for (std::size_t r = 0; r < rank; ++r) summary.column_dots[r] += sums(i, r) * rows(i, r);
    }
    return summary;
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) const override {
    for (std::size_t mode = 0; mode < 3; ++mode) host_->set_factor(mode, factors_[mode].view());
    return host_->squared_residual(weights);
  }

 private:
  std::unique_ptr<CpWorkspace<float>> host_;
  Accelerator<float> accelerator_;
  std::uint64_t& cycles_;
  Matrix<float> factors_[3];
};

}  // namespace
}  // namespace fpga

std::unique_ptr<CpWorkspace<float>> make_fpga_workspace(const Bitif& tensor, fpga::Card& card,
                                                        std::unique_ptr<CpWorkspace<float>> host,
                                                        std::uint64_t& cycles, int threads) {
  return std::make_unique<fpga::CardWorkspace>(tensor, card, std::move(host), cycles, threads);
}

}  // namespace modeweave::detail
