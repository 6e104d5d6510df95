#include "backends/cuda/subspaces.hpp"

#include "backends/cuda/tubal/columns.hpp"
#include "core/converted.hpp"

namespace modeweave::detail::cuda {
namespace {

// The libraries' matrices are column-major, so to them each of these is its own transpose.
template <class T>
class DeviceSubspaces final : public Subspaces {
 public:
  DeviceSubspaces(Session& session, TuckerTensor tensor, const std::vector<std::size_t>& ranks)
      : session_(session), tensor_(std::move(tensor)) {
    for (const Level& level : tensor_.levels)
      cells_ *= factors_.emplace_back(SubspaceBasis{ranks[level.mode]}).rank;
  }

  [[nodiscard]] ModeOrder axes() const override {
    ModeOrder modes;
    for (const Level& level : tensor_.levels) modes.push_back(level.mode);
    return modes;
  }

  void set_factors(std::vector<Matrix<double>> columns) override {
    for (std::size_t l = 0; l < factors_.size(); ++l) {
      const Matrix<T> own = converted<T>(std::move(columns[tensor_.levels[l].mode]));
      set_factor(l, session_.upload(own.data(), own.rows() * own.cols() * sizeof(T)));
    }
    whole_ = {};
    core_ = unfolded_core(0);
  }

  void improve(std::size_t mode) override {
    const std::size_t l = level_of(mode);
    const Level& level = tensor_.levels[l];
    const std::size_t rank = factors_[l].rank;
    const std::size_t width = cells_ / rank;
    const std::size_t count = std::min(rank, width);
    std::size_t before = 1;
    for (std::size_t k = 0; k < l; ++k) before *= factors_[k].rank;
    whole_ = {};
    DeviceArray unfolded = swapped(core_, before, rank);
    for (int step = 0; step < steps_for(level.rows(), width); ++step) {
      const DeviceArray right = orthonormal(unfolded, width, rank, count);
      const DeviceArray rows = session_.allocate(level.rows() * count, kScalar);
      for_each_band(l, [&](const Matrices& y, std::size_t first, std::size_t height) {
        session_.driver().gemm(Stream::compute, {kScalar,
                                                 1,
                                                 count,
                                                 width,
                                                 height,
                                                 {right.get(), width, 0, true},
                                                 y,
                                                 {rows.at(first * count, kScalar), count}});
      });
      const DeviceArray columns = session_.zeros(level.dimension * count * sizeof(T));
      session_.launch(ScatterRows{{},
                                  kScalar,
                                  level.rows() * count,
                                  count,
                                  count,
                                  tensor_.numberings[l],
                                  rows.get(),
                                  columns.get(),
                                  1,
                                  level.dimension});
      set_factor(l, orthonormal(columns, level.dimension, count, rank));
      unfolded = unfolded_core(l);
    }
    core_ = swapped(unfolded, rank, before);
    whole_ = {};
  }

  [[nodiscard]] Matrix<double> factor(std::size_t mode) override {
    const SubspaceBasis& own = factors_[level_of(mode)];
    Matrix<T> columns(own.rank, tensor_.levels[level_of(mode)].dimension);
    session_.download(columns.data(), own.columns.get(), own.rank * columns.cols() * sizeof(T));
    return converted<double>(std::move(columns));
  }

  [[nodiscard]] std::vector<double> core() override {
    std::vector<T> cells(cells_);
    const std::size_t words = ceil_div(cells_ * sizeof(T), sizeof(double));
    const double* const copy = session_.mailbox_has_room(2 * words * sizeof(double) + 4096)
                                   ? session_.fetch(core_, words)
                                   : nullptr;
    session_.finish();
    if (copy != nullptr) std::memcpy(cells.data(), copy, cells_ * sizeof(T));
    for (const double* const codes : std::exchange(info_codes_, {})) {
      if (std::bit_cast<std::uint64_t>(*codes) != 0) throw std::runtime_error("CUDA's QR failed");
    }
    if (copy == nullptr) cells = session_.download<T>(core_, cells_);
    return {cells.begin(), cells.end()};
  }

  void set_core(std::vector<double> cells) override {
    core_ = session_.upload(std::vector<T>(cells.begin(), cells.end()).data(), cells_ * sizeof(T));
  }

 private:
  static constexpr Scalar kScalar = tubal::scalar_of<T>();
  static constexpr std::size_t kBandNumbers = std::size_t{1} << 26;

  [[nodiscard]] std::size_t level_of(std::size_t mode) const {
    const ModeOrder modes = axes();
    return static_cast<std::size_t>(std::ranges::find(modes, mode) - modes.begin());
  }

  void set_factor(std::size_t l, const DeviceArray& columns) {
    SubspaceBasis& own = factors_[l];
    const Level& level = tensor_.levels[l];
    own.columns = columns;
    own.rows = session_.allocate(level.rows() * own.rank, kScalar);
    session_.launch(GatherRows{{},
                               kScalar,
                               level.rows() * own.rank,
                               own.rank,
                               own.rank,
                               tensor_.numberings[l],
                               columns.get(),
                               1,
                               level.dimension,
                               own.rows.get(),
                               false,
                               session_.not_finite()});
  }

  [[nodiscard]] DeviceArray swapped(const DeviceArray& core, std::size_t first,
                                    std::size_t second) const {
    DeviceArray out = session_.allocate(cells_, kScalar);
    session_.launch(SwapAxes{{}, kScalar, cells_, first, second, core.get(), out.get()});
    return out;
  }

  // It spoils the columns.
  DeviceArray orthonormal(const DeviceArray& columns, std::size_t length, std::size_t given,
                          std::size_t wanted) {
    if (!library_can_form_q(length, wanted))
      return batched_qr(session_, {kScalar, length, given, columns}, wanted).data;
    DeviceArray basis = session_.allocate(length * wanted, kScalar);
    const DeviceArray codes = session_.zeros(2 * sizeof(int));
    with_work_space(session_, {kScalar, 1, length, given, columns.get(), codes.get<int>()},
                    [&](const FactorCall& call) {
                      return session_.driver().qr(Stream::compute, call, wanted, basis.get());
                    });
    info_codes_.push_back(session_.fetch(codes, 1));
    return basis;
  }

  DeviceArray unfolded_core(std::size_t l) {
    const std::size_t rank = factors_[l].rank;
    DeviceArray unfolded = session_.zeros(cells_ * sizeof(T));
    for_each_band(l, [&](const Matrices& y, std::size_t first, std::size_t height) {
      session_.driver().gemm(Stream::compute,
                             {kScalar,
                              1,
                              y.leading,
                              height,
                              rank,
                              y,
                              {factors_[l].rows.at(first * rank, kScalar), rank, 0, true},
                              {unfolded.get(), y.leading},
                              1,
                              1});
    });
    return unfolded;
  }

  // A Y of one band is kept until the mode is done.
  template <class Visit>
  void for_each_band(std::size_t target, const Visit& visit) {
    const std::size_t width = cells_ / factors_[target].rank;
    const Index rows = tensor_.levels[target].rows();
    if (whole_.memory) return visit(Matrices{whole_.get(), width}, 0, rows);
    const Index most = tensor_.has_bands ? static_cast<Index>(kBandNumbers / width) : rows;
    for (Index first = 0; first < rows; first += most) {
      const Index height = std::min(rows - first, most);
      const DeviceArray band = tensor_.band(factors_, target, first, height);
      visit(Matrices{band.get(), width}, first, height);
      if (height == rows) whole_ = band;
    }
  }

  Session& session_;
  TuckerTensor tensor_;
  std::vector<SubspaceBasis> factors_;  // By level.
  std::size_t cells_ = 1;               // Of the core.
  DeviceArray core_, whole_;
  std::vector<const double*> info_codes_;  // Two for each QR since the last wait.
};

}  // namespace

std::unique_ptr<Subspaces> make_subspaces(Session& session, TuckerTensor tensor,
                                          const std::vector<std::size_t>& ranks, DType precision) {
  if (precision == DType::float32)
    return std::make_unique<DeviceSubspaces<float>>(session, std::move(tensor), ranks);
  return std::make_unique<DeviceSubspaces<double>>(session, std::move(tensor), ranks);
}

std::unique_ptr<Subspaces> make_subspaces(Session& session, const Bitif& tensor,
                                          DeviceTensor blocks, double scale,
                                          const std::vector<std::size_t>& ranks, DType precision) {
  blocks.upload_numberings(session, tensor);
  TuckerTensor sparse{tensor.levels, true};
  for (std::size_t l = 0; l < tensor.order(); ++l) sparse.numberings[l] = blocks.numbering(l);
  const Scalar scalar = precision == DType::float32 ? Scalar::float32 : Scalar::float64;
  sparse.band = [=, &session](std::span<const SubspaceBasis> bases, std::size_t target, Index first,
                              Index rows) {
    SumKroneckerRows kernel{
        scalar, blocks.blocks(), scale, {},     {}, static_cast<unsigned>(target),
        1,      first,           rows,  nullptr};
    for (std::size_t l = 0; l < bases.size(); ++l) {
      kernel.factors[l] = bases[l].rows.get();
      kernel.ranks[l] = static_cast<unsigned>(bases[l].rank);
      if (l != target) kernel.width *= kernel.ranks[l];
    }
    DeviceArray band = session.zeros(std::size_t{rows} * kernel.width * size_of(scalar));
    kernel.band = band.get();
    session.launch(kernel);
    return band;
  };
  return make_subspaces(session, std::move(sparse), ranks, precision);
}

}  // namespace modeweave::detail::cuda
