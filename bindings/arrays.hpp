// NumPy arrays as the engine's views, and its results as NumPy arrays, with no copies.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "core/interrupts.hpp"
#include "interrupts.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::python {

namespace nb = nanobind;

template <class T>
using InMatrix = nb::ndarray<const T, nb::ndim<2>, nb::device::cpu>;
template <class T>
using InVector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using InCoordinates = std::variant<InMatrix<std::int64_t>, InMatrix<std::int32_t>>;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

template <class T>
MatrixView<T> view(const InMatrix<T>& array) {
  return {array.data(), array.shape(0), array.shape(1), array.stride(0), array.stride(1)};
}

template <class T>
std::span<const T> view(const InVector<T>& array) {
  return {array.data(), array.shape(0)};
}

template <class T>
std::vector<MatrixView<T>> view(const std::vector<InMatrix<T>>& arrays) {
  std::vector<MatrixView<T>> views;
  views.reserve(arrays.size());
  for (const InMatrix<T>& array : arrays) views.push_back(view(array));
  return views;
}

inline Coordinates view(const InCoordinates& coords) {
  return std::visit([](const auto& array) { return Coordinates(view(array)); }, coords);
}

// Ctrl-C ends the body at its next task.
template <class Body>
auto without_gil(const Body& body) {
  const detail::InterruptScope interrupts{InterruptCheck()};
  const nb::gil_scoped_release released;
  return body();
}

inline std::function<void(const std::string&)> telling(const nb::callable& note) {
  return [&note](const std::string& text) {
    const nb::gil_scoped_acquire held;
    note(text);
  };
}

// An object that the stubs call an array.
class NumpyArray : public nb::object {
  NB_OBJECT_DEFAULT(NumpyArray, object, "numpy.typing.NDArray[typing.Any]", nb::ndarray_check)
};

template <class T, class Owner>
NumpyArray adopt(Owner owner, std::initializer_list<std::size_t> shape) {
  auto held = std::make_unique<Owner>(std::move(owner));
  T* data = held->data();
  const nb::capsule keeper(held.release(),
                           [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  return nb::borrow<NumpyArray>(nb::ndarray<nb::numpy, T>(data, shape, keeper).cast());
}

template <class T>
NumpyArray to_numpy(Matrix<T> matrix) {
  const std::size_t rows = matrix.rows();
  const std::size_t cols = matrix.cols();
  return adopt<T>(std::move(matrix), {rows, cols});
}

template <class T>
NumpyArray to_numpy(std::vector<T> items) {
  const std::size_t size = items.size();
  return adopt<T>(std::move(items), {size});
}

void bind_tensor(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_files(nb::module_& module);
void bind_products(nb::module_& module);
void bind_cp(nb::module_& module);
void bind_card_fits(nb::module_& module);
void bind_analysis(nb::module_& module);
void bind_scoring(nb::module_& module);
void bind_watch(nb::module_& module);
void bind_study(nb::module_& module);
void bind_fill(nb::module_& module);
void bind_mpi(nb::module_& module);
void bind_tubal(nb::module_& module);
void bind_parafac2(nb::module_& module);
void bind_coupled(nb::module_& module);
void bind_npls(nb::module_& module);
void bind_complex(nb::module_& module);
void bind_train(nb::module_& module);
void bind_complete(nb::module_& module);
void bind_ranker(nb::module_& module);

}  // namespace modeweave::python
