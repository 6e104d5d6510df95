#include "models/cp/predict.hpp"

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {

template <class T>
std::vector<T> dense_values(const CpView<T>& model, int threads) {
  const Shape shape = shape_of(model);
  check_shape(shape);
  require_memory(cells_in(shape) * sizeof(T), "the dense array");
  std::vector<T> values(static_cast<std::size_t>(cells_in(shape)));
  const Matrix<T> last = converted<T>(model.factors.back());
  const std::size_t rank = last.cols();
  const SerialBlas serial_blas;
  parallel_chunks(
      values.size() / last.rows(), 256, blas_callers(threads), [&](auto, auto begin, auto end) {
        Matrix<T> terms(end - begin, rank);
        for (std::size_t fiber = begin; fiber < end; ++fiber) {
          T* const row = &terms(fiber - begin, 0);
          std::ranges::copy(model.weights, row);
          for (std::size_t mode = shape.size() - 1, rest = fiber; mode-- > 0; rest /= shape[mode]) {
            for (std::size_t r = 0; r < rank; ++r)
              row[r] *= model.factors[mode](rest % shape[mode], r);
          }
        }
        const std::span<T> out(&values[begin * last.rows()], terms.rows() * last.rows());
        multiply(terms.view(), last.view().transposed(), out.data(), last.rows());
        make_expected(model.data.loss, out);
      });
  return values;
}

template std::vector<float> dense_values(const CpView<float>&, int);
template std::vector<double> dense_values(const CpView<double>&, int);

}  // namespace modeweave::detail
