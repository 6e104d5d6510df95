#include "modeweave/products.hpp"

#include "api/card_products.hpp"
#include "api/checks.hpp"
#include "api/gradients.hpp"
#include "backends/cpu/fibers/ttv_plan.hpp"
#include "backends/cpu/mttkrp_engine.hpp"
#include "backends/cpu/products.hpp"
#include "backends/cuda/backends.hpp"
#include "backends/fpga/backends.hpp"
#include "core/memory.hpp"

namespace modeweave {

using namespace detail;

namespace {

void check_product_mode(const SparseTensor& x, std::size_t mode) {
  if (x.order() < 2) refuse("products need a tensor of order 2 or more");
  check_mode(mode, x.order());
}

// Only a card can read the operands that are on it.
enum class Operands { on_host, on_card };

template <class T>
void check_operand(MatrixView<T> matrix, std::size_t rows, std::size_t cols, std::string_view name,
                   Operands where) {
  where == Operands::on_host ? check_matrix(matrix, rows, cols, name)
                             : check_size(matrix.rows, matrix.cols, rows, cols, name);
}

template <class T>
void check_vector(std::span<const T> vector, std::size_t mode, Index dimension,
                  Operands where = Operands::on_host) {
  if (vector.size() != dimension) {
    refuse("the vector has length ", vector.size(), ", but mode ", mode, " has dimension ",
           dimension);
  }
  check_operand<T>({vector.data(), vector.size(), 1}, vector.size(), 1, "the vector", where);
}

template <class T>
void check_vectors(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                   const std::vector<std::size_t>& modes, Operands where = Operands::on_host) {
  if (vectors.size() != modes.size() || modes.empty())
    refuse("there are ", vectors.size(), " vectors for ", modes.size(),
           " modes; give one for each, and one at least");
  for (std::size_t n = 0; n < modes.size(); ++n) {
    check_product_mode(x, modes[n]);
    if (std::ranges::count(modes, modes[n]) > 1) refuse("mode ", modes[n], " is given twice");
    check_vector(vectors[n], modes[n], x.shape()[modes[n]], where);
  }
}

template <class T>
void check_ttm(const SparseTensor& x, MatrixView<T> matrix, std::size_t mode, Operands where) {
  check_product_mode(x, mode);
  if (matrix.rows < 1 || matrix.rows > kMaxDimension)
    refuse("the matrix must have 1 to ", kMaxDimension, " rows");
  check_operand(matrix, matrix.rows, x.shape()[mode], "the matrix", where);
}

// Gives the rank.
template <class T>
std::size_t check_factors(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                          std::size_t mode, Operands where) {
  check_product_mode(x, mode);
  if (factors.size() != x.order()) {
    refuse("there are ", factors.size(), " factors, but the tensor has ", x.order(), " modes");
  }
  const std::size_t rank = factors[mode == 0 ? 1 : 0].cols;
  check_rank(rank);
  for (std::size_t m = 0; m < x.order(); ++m) {
    if (m != mode) check_operand(factors[m], x.shape()[m], rank, concat("factor ", m), where);
  }
  return rank;
}

// Gives the threads.
template <class T>
int check_all_factors(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                      const Resources& resources) {
  const int threads = require_support(Work::ttm, resources);
  const Operands where = resources.device == Device::cuda ? Operands::on_card : Operands::on_host;
  const std::size_t rank = check_factors(x, factors, 0, where);
  check_operand(factors[0], x.shape()[0], rank, "factor 0", where);
  return threads;
}

template <class T>
SparseTensor sum_modes_away(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                            const std::vector<std::size_t>& modes, const Resources& resources,
                            Operands where) {
  const int threads = require_support(Work::ttv, resources);
  check_vectors(x, vectors, modes, where);
  if (modes.size() == x.order()) refuse("summing every mode away would leave no tensor");
  if (resources.device != Device::cuda)
    return Bitif::wrap(cpu_ttv<T>(Bitif::of(x), vectors, modes, threads));
  return Bitif::wrap(cuda_ttv<T>(Bitif::of(x), vectors, modes, where == Operands::on_card,
                                 cuda_place(resources, threads)));
}

}  // namespace

template <class T>
SparseTensor ttv(const SparseTensor& x, std::span<const T> vector, std::size_t mode,
                 const Resources& resources) {
  return ttv(x, std::vector<std::span<const T>>{vector}, std::vector{mode}, resources);
}

template <class T>
SparseTensor ttv(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                 const std::vector<std::size_t>& modes, const Resources& resources) {
  return sum_modes_away(x, vectors, modes, beside(Bitif::of(x), Work::ttv, resources),
                        Operands::on_host);
}

template <class T>
SparseTensor detail::ttv_on_card(const SparseTensor& x,
                                 const std::vector<std::span<const T>>& vectors,
                                 const std::vector<std::size_t>& modes,
                                 const Resources& resources) {
  return sum_modes_away(x, vectors, modes, resources, Operands::on_card);
}

template <class T>
double detail::ttv_of_all_modes(const SparseTensor& x,
                                const std::vector<std::span<const T>>& vectors,
                                const std::vector<std::size_t>& modes, const Resources& resources) {
  check_vectors(x, vectors, modes);
  const auto [coords, values] = ttv<T>(x, {vectors.begin() + 1, vectors.end()},
                                       std::vector(modes.begin() + 1, modes.end()), resources)
                                    .to_coo();
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    sum += values[i] * vectors[0][static_cast<std::size_t>(coords(i, 0))];
  if (not_finite(sum) != 0) refuse("a sum of values overflows float64");
  return sum;
}

template <class T>
TtvPlan<T>::TtvPlan(const SparseTensor& x, std::size_t mode, const Resources& resources) {
  const int threads = require_support(Work::ttv_plan, resources);
  check_product_mode(x, mode);
  planned_ = std::make_shared<const PlannedTtv>(Bitif::of(x), mode, kDTypeOf<T>, threads);
}

template <class T>
SparseTensor TtvPlan<T>::operator()(std::span<const T> vector) const {
  check_vector(vector, planned_->level().mode, planned_->level().dimension);
  return Bitif::wrap(planned_->apply(vector));
}

template <class T>
SemiSparseTensor<T> ttm(const SparseTensor& x, MatrixView<T> matrix, std::size_t mode,
                        const Resources& resources) {
  const Resources on = beside(Bitif::of(x), Work::ttm, resources);
  const int threads = require_support(Work::ttm, on);
  check_ttm(x, matrix, mode, Operands::on_host);
  return on.device == Device::cuda ? cuda_ttm(Bitif::of(x), matrix, mode, cuda_place(on, threads))
                                   : cpu_ttm(Bitif::of(x), matrix, mode, threads);
}

template <class T>
CardFibers detail::ttm_on_card(const SparseTensor& x, MatrixView<T> matrix, std::size_t mode,
                               const Resources& resources) {
  const int threads = require_support(Work::ttm, resources);
  check_ttm(x, matrix, mode, Operands::on_card);
  return cuda_ttm_on_card(Bitif::of(x), matrix, mode, cuda_place(resources, threads));
}

template <class T>
Matrix<T> to_dense(const SemiSparseTensor<T>& x) {
  check_shape(x.shape);
  check_mode(x.mode, x.shape.size());
  if (x.coords.cols() + 1 != x.shape.size() || x.values.rows() != x.coords.rows() ||
      x.values.cols() != x.shape[x.mode]) {
    refuse("the fibers' coordinates and values do not match the shape");
  }
  double bytes = sizeof(T);
  for (const Index dimension : x.shape) bytes *= dimension;
  require_memory(bytes, "the dense array");
  std::vector<std::size_t> strides(x.shape.size(), 1);
  for (std::size_t m = strides.size() - 1; m > 0; --m) strides[m - 1] = strides[m] * x.shape[m];
  Matrix<T> dense(x.shape[0], strides[0], 0);
  for (std::size_t fiber = 0; fiber < x.coords.rows(); ++fiber) {
    T* first = dense.data();
    for (std::size_t c = 0; c < x.coords.cols(); ++c) {
      const std::size_t mode = c < x.mode ? c : c + 1;
      const auto index = static_cast<std::size_t>(x.coords(fiber, c));
      if (index >= x.shape[mode]) refuse("fiber ", fiber, " lies outside the shape");
      first += index * strides[mode];
    }
    for (std::size_t j = 0; j < x.values.cols(); ++j)
      first[j * strides[x.mode]] = x.values(fiber, j);
  }
  return dense;
}

template <class T>
Matrix<T> mttkrp(const SparseTensor& x, const std::vector<MatrixView<T>>& factors, std::size_t mode,
                 const Resources& resources) {
  const Resources on = beside(Bitif::of(x), Work::mttkrp, resources);
  const int threads = require_support(Work::mttkrp, on);
  const std::size_t rank = check_factors(x, factors, mode, Operands::on_host);
  if (on.device == Device::cuda)
    return cuda_mttkrp(Bitif::of(x), factors, mode, cuda_place(on, threads));
  if (is_fpga(on.device))
    return fpga_mttkrp(Bitif::of(x), factors, mode, *open_fpga(on.device), threads);
  MttkrpEngine<T> engine(Bitif::of(x), rank, mode, threads);
  for (std::size_t m = 0; m < x.order(); ++m) {
    if (m != mode) engine.set_factor(m, factors[m]);
  }
  engine.replace_with_mttkrp(mode);
  return engine.take_factor(mode);
}

template <class T>
CardMatrix detail::mttkrp_on_card(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                                  std::size_t mode, const Resources& resources) {
  const int threads = require_support(Work::mttkrp, resources);
  check_factors(x, factors, mode, Operands::on_card);
  return cuda_mttkrp_on_card(Bitif::of(x), factors, mode, cuda_place(resources, threads));
}

template <class T>
HostOrCard<T> detail::cell_values(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                                  const Resources& resources) {
  const int threads = check_all_factors(x, factors, resources);
  if (resources.device == Device::cpu) return cpu_cell_values(Bitif::of(x), factors, threads);
  return cuda_cell_values(Bitif::of(x), factors, cuda_place(resources, threads));
}

template <class T>
std::vector<HostOrCard<T>> detail::factor_gradients(const SparseTensor& x,
                                                    const std::vector<MatrixView<T>>& factors,
                                                    std::span<const T> slopes,
                                                    const Resources& resources) {
  const int threads = check_all_factors(x, factors, resources);
  check_size(slopes.size(), 1, x.nnz(), 1, "the values' gradient");
  const auto listed = [](auto gradients) {
    return std::vector<HostOrCard<T>>(std::move_iterator(gradients.begin()),
                                      std::move_iterator(gradients.end()));
  };
  if (resources.device == Device::cpu)
    return listed(cpu_factor_gradients(Bitif::of(x), factors, slopes.data(), threads));
  return listed(
      cuda_factor_gradients(Bitif::of(x), factors, slopes.data(), cuda_place(resources, threads)));
}

#define MODEWEAVE_INSTANTIATE(T)                                                                   \
  template HostOrCard<T> detail::cell_values(const SparseTensor&,                                  \
                                             const std::vector<MatrixView<T>>&, const Resources&); \
  template std::vector<HostOrCard<T>> detail::factor_gradients(                                    \
      const SparseTensor&, const std::vector<MatrixView<T>>&, std::span<const T>,                  \
      const Resources&);                                                                           \
  template SparseTensor ttv(const SparseTensor&, std::span<const T>, std::size_t,                  \
                            const Resources&);                                                     \
  template SparseTensor ttv(const SparseTensor&, const std::vector<std::span<const T>>&,           \
                            const std::vector<std::size_t>&, const Resources&);                    \
  template double detail::ttv_of_all_modes(const SparseTensor&,                                    \
                                           const std::vector<std::span<const T>>&,                 \
                                           const std::vector<std::size_t>&, const Resources&);     \
  template SparseTensor detail::ttv_on_card(const SparseTensor&,                                   \
                                            const std::vector<std::span<const T>>&,                \
                                            const std::vector<std::size_t>&, const Resources&);    \
  template CardFibers detail::ttm_on_card(const SparseTensor&, MatrixView<T>, std::size_t,         \
                                          const Resources&);                                       \
  template CardMatrix detail::mttkrp_on_card(                                                      \
      const SparseTensor&, const std::vector<MatrixView<T>>&, std::size_t, const Resources&);      \
  template class TtvPlan<T>;                                                                       \
  template SemiSparseTensor<T> ttm(const SparseTensor&, MatrixView<T>, std::size_t,                \
                                   const Resources&);                                              \
  template Matrix<T> to_dense(const SemiSparseTensor<T>&);                                         \
  template Matrix<T> mttkrp(const SparseTensor&, const std::vector<MatrixView<T>>&, std::size_t,   \
                            const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave
