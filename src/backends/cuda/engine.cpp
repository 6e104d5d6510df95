#include <algorithm>
#include <map>

#include "backends/cpu/sparse_engine.hpp"
#include "backends/cpu/wide_gram.hpp"
#include "backends/cuda/mttkrp.hpp"
#include "backends/cuda/rule_engine.hpp"
#include "backends/cuda/subspaces.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

template <class T>
class DeviceEngine final : public RuleEngine<T> {
  using Base = RuleEngine<T>;

 public:
  DeviceEngine(const Bitif& tensor, std::size_t rank, Team& team, CudaPlace place)
      : Base(tensor.shape, joint_scale(measure_values(tensor, place.threads), team), rank, team,
             place,
             [&](Session& session, double scale) {
               return std::make_unique<DeviceMttkrp<T>>(session, tensor, rank, scale);
             }),
        tensor_(tensor),
        host_(tensor, rank, this->value_scale(), place.threads),
        sparse_(static_cast<DeviceMttkrp<T>&>(*this->products_)) {}

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* part) override {
    this->synchronize();
    if (const auto* const posterior = std::get_if<PosteriorStep>(&rule)) {
      const Level& level = tensor_.levels[tensor_.level_of(mode)];
      const std::size_t size = NormalEquations(rank_, sparse_.stride()).size();
      const std::vector<double> rows = session_.template download<double>(
          equations_of(mode, posterior->loss, part, 0, level.rows()), level.rows() * size);
      return unpad_rows(rows.data(), size, level, 1);
    }
    return Base::slice_sums(mode, rule, part);
  }

  // It needs a wider type than a GPU has.
  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode)
      host_.set_factor(mode, this->take_factor(mode, Moment::mean, nullptr).view(), Moment::mean);
    if (team_.size() == 1) return host_.squared_residual(weights);
    std::vector<WideGram> grams(tensor_.order());
    for (std::size_t mode = 0; mode < grams.size(); ++mode)
      grams[mode] = wide_gram(host_.rows(mode), rank_, {}, session_.threads());
    const Buffer<long double> terms = team_.gather_one(
        host_.stored_terms(weights) + (team_.leads() ? squared_norm_of(weights, grams) : 0));
    return static_cast<double>(std::accumulate(terms.begin(), terms.end(), 0.0L));
  }

  void expect_loss_sum(LossFunction loss, const Bitif* part) override {
    if (team_.size() > 1) return;
    ExpectedLoss& expected = expected_.emplace(ExpectedLoss{loss, part, {}});
    pending_.expect(queue_loss_sum(loss, part), kLossSums, expected.sums.data());
  }

  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override {
    std::array<double, kLossSums> sums{};
    const bool was_expected = expected_ && expected_->part == part &&
                              expected_->loss.kind == loss.kind &&
                              expected_->loss.delta == loss.delta;
    if (!was_expected) pending_.expect(queue_loss_sum(loss, part), kLossSums, sums.data());
    this->synchronize();
    if (was_expected && expected_) sums = expected_->sums;
    team_.sum(sums);
    return std::bit_cast<LossSums>(sums);
  }

  void back_up() override {
    backup_.clear();
    for_each_array([&](std::size_t mode, const DeviceArray& rows) {
      const DeviceArray& copy = backup_.emplace_back(session_.allocate(bytes_for(mode)));
      session_.driver().copy(Stream::compute, copy.get(), rows.get(), bytes_for(mode));
    });
  }
  void swap_with_backup() override {
    this->before_change();
    if (backup_.empty()) back_up();
    for_each_array([copy = backup_.begin()](std::size_t, DeviceArray& rows) mutable {
      std::swap(rows, *copy++);
    });
  }

  [[nodiscard]] std::unique_ptr<Subspaces> subspaces(const std::vector<std::size_t>& ranks,
                                                     DType precision) override {
    return make_subspaces(session_, tensor_, sparse_.tensor(), this->value_scale().scale, ranks,
                          precision);
  }

 private:
  using Base::bytes_for, Base::own_rows, Base::rows_of;
  using Base::kScalar, Base::rank_, Base::team_, Base::session_, Base::pending_;

  static constexpr std::size_t kMostEquationBytes = std::size_t{256} << 20;

  struct ExpectedLoss {
    LossFunction loss;
    const Bitif* part;
    std::array<double, kLossSums> sums;
  };

  void forget_sums() override { expected_.reset(); }

  DeviceFactors all_rows(Moment moment) {
    DeviceFactors factors = sparse_.factors();
    for (std::size_t l = 0; l < tensor_.order(); ++l)
      factors.levels[l] = rows_of(tensor_.levels[l].mode, moment).get();
    return factors;
  }
  template <class Visit>
  void for_each_array(Visit visit) {
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
      for (const Moment moment : {Moment::mean, Moment::variance})
        visit(mode, rows_of(mode, moment));
    }
  }
  DeviceBlocks blocks_of(const Bitif* part) {
    if (part == nullptr) return sparse_.blocks();
    return parts_.try_emplace(part, session_, *part).first->second.blocks();
  }

  DeviceArray queue_loss_sum(LossFunction loss, const Bitif* part) {
    const DeviceArray copies = session_.zeros(kTotalCopies * sizeof(LossSums));
    session_.launch(SumLoss{kScalar, blocks_of(part), this->value_scale().scale,
                            all_rows(Moment::mean), loss, copies.get<double>()});
    DeviceArray sums = session_.allocate(sizeof(LossSums));
    session_.launch(
        AddParts{{}, Scalar::float64, kLossSums, kTotalCopies, copies.get(), sums.get<double>()});
    return sums;
  }

  DeviceArray equations_of(std::size_t mode, LossFunction loss, const Bitif* part,
                           std::size_t first, std::size_t count) {
    const NormalEquations layout(rank_, sparse_.stride());
    DeviceArray equations = session_.zeros(count * layout.size() * sizeof(double));
    session_.launch(SumNormalEquations{
        kScalar, blocks_of(part), this->value_scale().scale, all_rows(Moment::mean),
        all_rows(Moment::variance), loss, static_cast<unsigned>(tensor_.level_of(mode)),
        static_cast<Index>(first), static_cast<Index>(count), layout, equations.get<double>()});
    return this->template summed_over_team<double>(equations, count * layout.size());
  }

  void solve_in_bands(std::size_t mode, UpdateRows<PosteriorStep> kernel,
                      const Bitif* part) override {
    const NormalEquations layout(rank_, kernel.stride);
    const std::size_t height = ceil_div(kMostEquationBytes, layout.size() * sizeof(double));
    for (std::size_t first = 0; first < own_rows(mode); first += height) {
      kernel.count = std::min(height, own_rows(mode) - first);
      const DeviceArray equations = equations_of(mode, kernel.rule.loss, part, first, kernel.count);
      kernel.rows = rows_of(mode, Moment::mean).at(first * kernel.stride, kScalar);
      kernel.variances = rows_of(mode, Moment::variance).at(first * kernel.stride, kScalar);
      kernel.sums = equations.get();
      session_.launch(kernel);
    }
  }

  const Bitif& tensor_;
  SparseEngine<T> host_;
  DeviceMttkrp<T>& sparse_;
  std::optional<ExpectedLoss> expected_;
  std::vector<DeviceArray> backup_;
  std::map<const Bitif*, DeviceTensor> parts_;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif& shard, std::size_t rank, Team& team,
                                            CudaPlace place) {
  return std::make_unique<cuda::DeviceEngine<T>>(shard, rank, team, place);
}

template std::unique_ptr<Engine<float>> make_cuda_engine(const Bitif&, std::size_t, Team&,
                                                         CudaPlace);
template std::unique_ptr<Engine<double>> make_cuda_engine(const Bitif&, std::size_t, Team&,
                                                          CudaPlace);

}  // namespace modeweave::detail
