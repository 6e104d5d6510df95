// What the bindings of the families in src/models share.
#pragma once

#include "core/converted.hpp"
#include "cp_settings.hpp"

namespace modeweave::python {

template <class T>
using InArray = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

inline SparseTensor tensor_view(const SparseTensor& x) { return x; }
template <class T>
DenseView<T> tensor_view(const InArray<T>& x) {
  return {x.data(), Shape(x.shape_ptr(), x.shape_ptr() + x.ndim())};
}

template <class T>
Matrix<T> copy_of(const InMatrix<T>& array) {
  return detail::converted<T>(view(array));
}

template <class T>
std::vector<Matrix<T>> copy_of(const std::vector<InMatrix<T>>& arrays) {
  std::vector<Matrix<T>> copies;
  for (const InMatrix<T>& array : arrays) copies.push_back(copy_of(array));
  return copies;
}

template <class T>
std::vector<T> copy_of(const InVector<T>& array) {
  return {array.data(), array.data() + array.size()};
}

struct FitSettings {
  std::uint64_t seed;
  std::size_t max_iters;
  double tol;
  std::optional<std::size_t> starts;
  std::optional<nb::callable> progress;

  [[nodiscard]] FitOptions options() const {
    return {seed, max_iters, tol, starts, calling(progress)};
  }
};

inline nb::tuple to_python(TopIndices best) {
  return nb::make_tuple(to_numpy(std::move(best.indices)), to_numpy(std::move(best.expected)));
}

inline nb::tuple to_python(const RankChoice& choice) {
  nb::list rows;
  for (const RankEvidence& row : choice.evidence) {
    rows.append(
        nb::make_tuple(row.rank, row.fit, row.held_out_error, row.agreement, row.core_consistency));
  }
  return nb::make_tuple(choice.best, choice.reason, rows, choice.for_components,
                        choice.for_prediction);
}

}  // namespace modeweave::python
