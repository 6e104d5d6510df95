// Least-squares CP and Tucker of a dense array, which stays on the device as it is.
#include "backends/cuda/device_cells.hpp"
#include "backends/cuda/rule_engine.hpp"
#include "backends/cuda/subspaces.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The array is a matrix, with the first modes down it and the others across. Its product with one
// side's Khatri-Rao product serves all the other side's modes, so an iteration reads it twice.
template <class T>
class DenseMttkrp final : public FactorProducts<T> {
  using Base = FactorProducts<T>;

 public:
  DenseMttkrp(Session& session, const DeviceCells& array, const std::vector<Level>& levels,
              std::size_t rank)
      : Base(session, levels, rank), array_(array) {
    const auto imbalance = [&](std::size_t split) {
      return places(0, split) + places(split, levels.size());
    };
    for (std::size_t split = 2; split < levels.size(); ++split) {
      if (imbalance(split) < imbalance(split_)) split_ = split;
    }
  }

  [[nodiscard]] DeviceArray mttkrp(std::size_t mode, std::size_t rows, bool /*ratios*/) override {
    const bool is_down = mode < split_;
    const DenseModes own = side(is_down);
    const std::size_t size = array_.shape[mode];
    const std::size_t others = places(own.first, own.last) / size;
    DeviceArray& partial = partials_[is_down ? 0 : 1];
    if (!partial.memory) partial = summed_away(!is_down);
    DeviceArray sums = session_.zeros(std::max(rows, size) * this->stride_ * sizeof(T));
    session_.launch(ContractRows{{},
                                 kScalar,
                                 ceil_div(others, ContractRows::kTerms) * size * rank_,
                                 own,
                                 static_cast<unsigned>(mode),
                                 others,
                                 places(mode + 1, own.last),
                                 partial.get(),
                                 sums.get()});
    return sums;
  }

  void factor_changed(std::size_t mode) override { partials_[mode < split_ ? 1 : 0] = {}; }

  [[nodiscard]] DenseModes modes(std::size_t first, std::size_t last) const {
    DenseModes found{
        this->factors(), {}, static_cast<unsigned>(first), static_cast<unsigned>(last)};
    std::ranges::copy(array_.shape, found.sizes);
    return found;
  }

 private:
  using Base::kScalar, Base::session_, Base::rank_;

  [[nodiscard]] std::size_t places(std::size_t first, std::size_t last) const {
    const auto sizes = std::span(array_.shape).subspan(first, last - first);
    return std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies{});
  }
  [[nodiscard]] DenseModes side(bool is_down) const {
    return is_down ? modes(0, split_) : modes(split_, array_.shape.size());
  }

  [[nodiscard]] DeviceArray summed_away(bool is_down) const {
    const DenseModes summed = side(is_down);
    const std::size_t length = places(summed.first, summed.last);
    const std::size_t kept = array_.size() / length;
    const DeviceArray rows = session_.allocate(length * rank_, kScalar);
    session_.launch(KhatriRao{{}, kScalar, length * rank_, summed, rows.get()});
    DeviceArray partial = session_.allocate(kept * rank_, kScalar);
    session_.driver().gemm(Stream::compute,
                           {kScalar,
                            1,
                            rank_,
                            length,
                            kept,
                            {rows.get(), rank_},
                            {array_.cells.get(), is_down ? kept : length, 0, is_down},
                            {partial.get(), rank_},
                            array_.scale});
    return partial;
  }

  const DeviceCells& array_;
  std::size_t split_ = 1;
  std::array<DeviceArray, 2> partials_;
};

template <class T>
class DenseRuleEngine final : public RuleEngine<T> {
 public:
  DenseRuleEngine(const DeviceCells& array, const std::vector<Level>& levels, ValueScale values,
                  std::size_t rank, Team& alone, CudaPlace place)
      : RuleEngine<T>(array.shape, values, rank, alone, place,
                      [&](Session& session, double /*scale*/) {
                        return std::make_unique<DenseMttkrp<T>>(session, array, levels, rank);
                      }),
        array_(array) {}

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    constexpr std::size_t kCellsAThread = 32;
    this->synchronize();
    Session& session = this->session_;
    const DeviceArray sent = session.upload(weights.data(), weights.size_bytes());
    const DeviceArray copies = session.zeros(kTotalCopies * sizeof(double));
    session.launch(SumSquaredErrors{
        {},
        array_.scalar,
        ceil_div(array_.size(), kCellsAThread),
        array_.size(),
        array_.cells.get(),
        array_.scale,
        static_cast<DenseMttkrp<T>&>(*this->products_).modes(0, array_.shape.size()),
        sent.get<double>(),
        copies.get<double>()});
    const std::vector<double> sums = session.download<double>(copies, kTotalCopies);
    return std::reduce(sums.begin(), sums.end());
  }

 private:
  const DeviceCells& array_;
};

class DenseSubspaceEngine final : public TuckerEngine {
 public:
  DenseSubspaceEngine(Session& session, const DeviceCells& array, ValueScale values)
      : TuckerEngine(array.shape, values), session_(session), array_(array) {}

  [[nodiscard]] std::unique_ptr<Subspaces> subspaces(const std::vector<std::size_t>& ranks,
                                                     DType precision) override {
    const DeviceCells array = precision == DType::float64 ? array_.in_float64(session_) : array_;
    ModeOrder modes = natural_order(ranks.size());
    std::ranges::stable_sort(
        modes, {}, [&](std::size_t m) { return static_cast<double>(ranks[m]) / array.shape[m]; });
    TuckerTensor dense{array.levels(), false};
    dense.band = [array, modes, this](std::span<const SubspaceBasis> bases, std::size_t target,
                                      Index, Index) {
      DeviceCells product = array;
      for (const std::size_t mode : modes) {
        if (mode != target)
          product = product.times(session_, mode, bases[mode].columns, bases[mode].rank);
      }
      return product.unfolded(session_, target);
    };
    return make_subspaces(session_, std::move(dense), ranks,
                          array.scalar == Scalar::float32 ? DType::float32 : DType::float64);
  }

 private:
  Session& session_;
  const DeviceCells& array_;
};

template <class T>
class CardDenseBackend final : public DenseBackend<T> {
 public:
  CardDenseBackend(const DenseView<T>& x, bool is_on_card, CudaPlace place)
      : given_(x),
        is_on_card_(is_on_card),
        place_(place),
        session_(place),
        array_{tubal::scalar_of<T>(), x.shape, {}},
        levels_(array_.levels()) {
    array_.cells = is_on_card ? DeviceArray{{const_cast<T*>(x.data), [](void*) {}}}
                              : session_.upload(x.data, array_.size() * sizeof(T));
    values_ = array_.measure(session_);
  }

  [[nodiscard]] ValueScale values() const override { return values_; }
  [[nodiscard]] DenseView<T> on_host() override {
    if (!is_on_card_) return given_;
    copy_ = DenseArray<T>(given_.shape);
    session_.download(copy_.cells.data(), given_.data, array_.size() * sizeof(T));
    return copy_.view();
  }
  [[nodiscard]] Compression compressed(const Shape& sizes, std::uint64_t seed) override {
    return array_.compressed(session_, sizes, seed);
  }
  [[nodiscard]] std::unique_ptr<Engine<T>> cp_engine(std::size_t rank) override {
    return std::make_unique<DenseRuleEngine<T>>(array_, levels_, values_, rank, alone_, place_);
  }
  [[nodiscard]] std::unique_ptr<Engine<double>> tucker_engine() override {
    return std::make_unique<DenseSubspaceEngine>(session_, array_, values_);
  }

 private:
  DenseView<T> given_;
  bool is_on_card_;
  CudaPlace place_;
  Session session_;
  DeviceCells array_;
  std::vector<Level> levels_;
  ValueScale values_;
  DenseArray<T> copy_;
  Team alone_;
};

}  // namespace
}  // namespace cuda

template <class T>
std::unique_ptr<DenseBackend<T>> make_cuda_dense_backend(const DenseView<T>& x, bool is_on_card,
                                                         CudaPlace place) {
  return std::make_unique<cuda::CardDenseBackend<T>>(x, is_on_card, place);
}

template std::unique_ptr<DenseBackend<float>> make_cuda_dense_backend(const DenseView<float>&, bool,
                                                                      CudaPlace);
template std::unique_ptr<DenseBackend<double>> make_cuda_dense_backend(const DenseView<double>&,
                                                                       bool, CudaPlace);

}  // namespace modeweave::detail
