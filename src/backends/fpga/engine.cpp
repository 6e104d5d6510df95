#include "backends/cpu/sparse_engine.hpp"
#include "backends/fpga/accelerator.hpp"
#include "backends/fpga/backends.hpp"
#include "core/converted.hpp"

namespace modeweave::detail {
namespace fpga {
namespace {

class CardEngine final : public Engine<float> {
 public:
  CardEngine(const Bitif& tensor, std::size_t rank, Card& card, EngineCounts& counts, int threads)
      : Engine(tensor.shape, measure_values(tensor, threads)),
        tensor_(tensor),
        rank_(rank),
        threads_(threads),
        counts_(counts),
        accelerator_(tensor, card, value_scale().scale, threads),
        host_(tensor, rank, value_scale(), threads) {}

  void set_factor(std::size_t mode, MatrixView<float> factor, Moment moment) override {
    host_.set_factor(mode, factor, moment);
  }
  [[nodiscard]] Matrix<float> take_factor(std::size_t mode, Moment moment,
                                          const float* absent) override {
    return host_.take_factor(mode, moment, absent);
  }
  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    return host_.squared_residual(weights);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) override {
    if (std::holds_alternative<Rescale>(rule) || std::holds_alternative<Extrapolation>(rule))
      return host_.update(mode, rule, nullptr);
    if (!std::holds_alternative<LinearSolve>(rule) && !std::holds_alternative<ProximalStep>(rule))
      lacking();
    const Matrix<float> sums = mttkrp(mode);
    Matrix<float> padded(host_.rows(mode).count, host_.rows(mode).stride);
    pad_rows(sums.view(), tensor_.levels[tensor_.level_of(mode)], padded.data(), threads_);
    return host_.apply(mode, rule, padded.data());
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& /*rule*/,
                                          const Bitif* /*all*/) override {
    return converted<double>(mttkrp(mode));
  }

 private:
  Matrix<float> mttkrp(std::size_t mode) {
    std::vector<Matrix<float>> others(tensor_.order());
    std::vector<MatrixView<float>> views(others.size());
    for (const Level& level : tensor_.levels) {
      if (level.mode != mode)
        others[level.mode] = unpad_rows(host_.rows(level.mode).data, rank_, level, threads_);
      views[level.mode] = others[level.mode].view();
    }
    const std::uint64_t cycles_before = accelerator_.cycles().total;
    Matrix<float> sums = accelerator_.mttkrp(views, mode);
    counts_.fpga_cycles += accelerator_.cycles().total - cycles_before;
    ++counts_.fpga_products;
    return sums;
  }

  const Bitif& tensor_;
  std::size_t rank_;
  int threads_;
  EngineCounts& counts_;
  Accelerator<float> accelerator_;
  SparseEngine<float> host_;
};

}  // namespace
}  // namespace fpga

std::unique_ptr<Engine<float>> make_fpga_engine(const Bitif& tensor, std::size_t rank,
                                                fpga::Card& card, EngineCounts& counts,
                                                int threads) {
  return std::make_unique<fpga::CardEngine>(tensor, rank, card, counts, threads);
}

}  // namespace modeweave::detail
