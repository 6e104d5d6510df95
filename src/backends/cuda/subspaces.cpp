#include "backends/cuda/subspaces.hpp"

#include "core/converted.hpp"

namespace modeweave::detail::cuda {
namespace {

// The libraries' matrices are column-major, so to them each of these is its own transpose.
template <class T>
class DeviceSubspaces final : public Subspaces {
 public:
  DeviceSubspaces(Session& session, const Bitif& tensor, DeviceTensor blocks, double scale,
                  const std::vector<std::size_t>& ranks)
      : session_(session), tensor_(tensor), blocks_(std::move(blocks)), scale_(scale) {
    for (const Level& level : tensor.levels)
      cells_ *= factors_.emplace_back(ranks[level.mode]).rank;
  }

  [[nodiscard]] ModeOrder axes() const override {
    ModeOrder modes;
    for (const Level& level : tensor_.levels) modes.push_back(level.mode);
    return modes;
  }

  void set_factors(std::vector<Matrix<double>> columns) override {
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      const Matrix<T> own = converted<T>(std::move(columns[tensor_.levels[l].mode]));
      set_factor(l, session_.upload(own.data(), own.rows() * own.cols() * sizeof(T)));
    }
    whole_ = {};
    core_ = unfolded_core(0);
  }

  void improve(std::size_t mode) override {
    const std::size_t l = tensor_.level_of(mode);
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
                                  blocks_.numbering(l),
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
    const Factor& own = factors_[tensor_.level_of(mode)];
    Matrix<T> columns(own.rank, tensor_.shape[mode]);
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

  struct Factor {
    explicit Factor(std::size_t size) : rank(size) {}

    std::size_t rank;
    DeviceArray columns;  // By index.
    DeviceArray rows;     // In the level's numbering.
  };

  void set_factor(std::size_t l, const DeviceArray& columns) {
    Factor& own = factors_[l];
    const Index dimension = tensor_.levels[l].dimension;
    own.columns = columns;
    own.rows = blocks_.gather<T>(session_, tensor_, l,
                                 {columns.get<T>(), dimension, own.rank, 1, dimension}, own.rank);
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
    DeviceArray basis = session_.allocate(length * wanted, kScalar);
    const DeviceArray codes = session_.zeros(2 * sizeof(int));
    session_.driver().qr(Stream::compute,
                         {kScalar, 1, length, given, columns.get(), codes.get<int>()}, wanted,
                         basis.get());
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
    SumKroneckerRows kernel{kScalar,
                            blocks_.blocks(),
                            scale_,
                            {},
                            {},
                            static_cast<unsigned>(target),
                            static_cast<unsigned>(width),
                            0,
                            0,
                            nullptr};
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      kernel.factors[l] = factors_[l].rows.get();
      kernel.ranks[l] = static_cast<unsigned>(factors_[l].rank);
    }
    for (; kernel.first_row < rows; kernel.first_row += kernel.rows) {
      kernel.rows = std::min(rows - kernel.first_row, static_cast<Index>(kBandNumbers / width));
      const DeviceArray band = session_.zeros(kernel.rows * width * sizeof(T));
      kernel.band = band.get();
      session_.launch(kernel);
      visit(Matrices{band.get(), width}, kernel.first_row, kernel.rows);
      if (kernel.rows == rows) whole_ = band;
    }
  }

  Session& session_;
  const Bitif& tensor_;
  DeviceTensor blocks_;
  double scale_;
  std::vector<Factor> factors_;  // By level.
  std::size_t cells_ = 1;        // Of the core.
  DeviceArray core_, whole_;
  std::vector<const double*> info_codes_;  // Two for each QR since the last wait.
};

}  // namespace

std::unique_ptr<Subspaces> make_subspaces(Session& session, const Bitif& tensor,
                                          const DeviceTensor& blocks, double scale,
                                          const std::vector<std::size_t>& ranks, DType precision) {
  if (precision == DType::float32)
    return std::make_unique<DeviceSubspaces<float>>(session, tensor, blocks, scale, ranks);
  return std::make_unique<DeviceSubspaces<double>>(session, tensor, blocks, scale, ranks);
}

}  // namespace modeweave::detail::cuda
