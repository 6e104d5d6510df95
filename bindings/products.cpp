#include "api/card_products.hpp"
#include "api/gradients.hpp"
#include "card_arrays.hpp"
#include "core/converted.hpp"

namespace modeweave::python {
namespace {

template <class T>
void bind_for(nb::module_& module, const char* fibers_name, const char* plan_name) {
  using Fibers = SemiSparseTensor<T>;
  const auto share = []<class Item>(const Matrix<Item>& matrix) {
    return nb::ndarray<nb::numpy, const Item>(matrix.data(), {matrix.rows(), matrix.cols()});
  };
  nb::class_<Fibers>(module, fibers_name)
      .def("__init__",
           [](Fibers* fibers, const Shape& shape, std::size_t mode,
              const InMatrix<std::int64_t>& coords, const InMatrix<T>& values) {
             new (fibers) Fibers{shape, mode, detail::converted<std::int64_t>(view(coords)),
                                 detail::converted<T>(view(values))};
           })
      .def_ro("shape", &Fibers::shape)
      .def_ro("mode", &Fibers::mode)
      .def_prop_ro("coords", [share](const Fibers& x) { return share(x.coords); })
      .def_prop_ro("values", [share](const Fibers& x) { return share(x.values); })
      .def("to_dense",
           [](const Fibers& x) { return to_numpy(without_gil([&] { return to_dense(x); })); });

  module.def("ttv", [](const SparseTensor& x, const std::vector<InVector<T>>& vectors,
                       const std::vector<std::size_t>& modes, const Resources& resources) {
    std::vector<std::span<const T>> spans;
    spans.reserve(vectors.size());
    for (const InVector<T>& vector : vectors) spans.push_back(view(vector));
    if (modes.size() == x.order())
      return nb::cast(
          without_gil([&] { return detail::ttv_of_all_modes(x, spans, modes, resources); }));
    return nb::cast(without_gil([&] { return ttv(x, spans, modes, resources); }));
  });
  nb::class_<TtvPlan<T>>(module, plan_name)
      .def("__init__",
           [](TtvPlan<T>* plan, const SparseTensor& x, std::size_t mode,
              const Resources& resources) {
             new (plan) TtvPlan<T>(without_gil([&] { return ttv_plan<T>(x, mode, resources); }));
           })
      .def("__call__", [](const TtvPlan<T>& plan, const InVector<T>& vector) {
        return without_gil([&] { return plan(view(vector)); });
      });
  module.def("ttm", [](const SparseTensor& x, const InMatrix<T>& matrix, std::size_t mode,
                       const Resources& resources) {
    return without_gil([&] { return ttm(x, view(matrix), mode, resources); });
  });
  module.def("mttkrp", [](const SparseTensor& x, const std::vector<InMatrix<T>>& factors,
                          std::size_t mode, const Resources& resources) {
    return to_numpy(without_gil([&] { return mttkrp(x, view(factors), mode, resources); }));
  });
}

template <class T>
void bind_on_card(nb::module_& module) {
  using CardOperand = nb::ndarray<const T, nb::ndim<2>>;
  static constexpr auto matrix_on = [](const CardOperand& a, const Resources& resources) {
    check_card_of(a, resources);
    return MatrixView<T>{a.data(), a.shape(0), a.shape(1), a.stride(0), a.stride(1)};
  };
  static constexpr auto hand_out = [](detail::CardMatrix matrix, nb::dlpack::dtype dtype,
                                      const Resources& on) {
    return card_array(std::move(matrix.cells), std::array{matrix.rows, matrix.cols}, dtype,
                      on.card.value_or(0));
  };
  module.def("mttkrp_on_card", [](const SparseTensor& x, const std::vector<CardOperand>& factors,
                                  std::size_t mode, const Resources& on) {
    std::vector<MatrixView<T>> views;
    views.reserve(factors.size());
    for (const CardOperand& factor : factors) views.push_back(matrix_on(factor, on));
    return hand_out(without_gil([&] { return detail::mttkrp_on_card(x, views, mode, on); }),
                    nb::dtype<T>(), on);
  });
  module.def("ttm_on_card", [](const SparseTensor& x, const CardOperand& matrix, std::size_t mode,
                               const Resources& on) {
    const detail::CardFibers fibers =
        without_gil([&] { return detail::ttm_on_card(x, matrix_on(matrix, on), mode, on); });
    return nb::make_tuple(hand_out(fibers.coords, nb::dtype<std::int64_t>(), on),
                          hand_out(fibers.values, nb::dtype<T>(), on));
  });
  module.def("ttv_on_card",
             [](const SparseTensor& x,
                const std::vector<nb::ndarray<const T, nb::ndim<1>, nb::c_contig>>& vectors,
                const std::vector<std::size_t>& modes, const Resources& on) {
               std::vector<std::span<const T>> spans;
               for (const auto& vector : vectors) {
                 check_card_of(vector, on);
                 spans.emplace_back(vector.data(), vector.shape(0));
               }
               return without_gil([&] { return detail::ttv_on_card(x, spans, modes, on); });
             });
}

// The arrays are where the resources say.
template <class T>
void bind_gradients(nb::module_& module) {
  using Factors = std::vector<nb::ndarray<const T, nb::ndim<2>>>;
  static constexpr auto check_place = [](const auto& a, const Resources& on) {
    if (a.device_type() != nb::device::cpu::value || on.device != Device::cpu) check_card_of(a, on);
    if (a.device_type() != nb::device::cpu::value && on.device == Device::cpu)
      detail::refuse("if one array is on a GPU, all must be");
  };
  static constexpr auto views_of = [](const Factors& factors, const Resources& on) {
    std::vector<MatrixView<T>> views;
    for (const auto& a : factors) {
      check_place(a, on);
      views.push_back({a.data(), a.shape(0), a.shape(1), a.stride(0), a.stride(1)});
    }
    return views;
  };
  static constexpr auto result_of = [](detail::HostOrCard<T> matrix, const Resources& on) {
    if (auto* const own = std::get_if<Matrix<T>>(&matrix))
      return nb::cast(to_numpy(std::move(*own)));
    auto& [cells, rows, cols] = std::get<detail::CardMatrix>(matrix);
    return card_array(std::move(cells), std::array{rows, cols}, nb::dtype<T>(),
                      on.card.value_or(0));
  };
  module.def("cell_values", [](const SparseTensor& x, const Factors& factors, const Resources& on) {
    const std::vector<MatrixView<T>> views = views_of(factors, on);
    return result_of(without_gil([&] { return detail::cell_values(x, views, on); }), on);
  });
  module.def("factor_gradients", [](const SparseTensor& x, const Factors& factors,
                                    const nb::ndarray<const T, nb::ndim<1>, nb::c_contig>& slopes,
                                    const Resources& on) {
    check_place(slopes, on);
    const std::vector<MatrixView<T>> views = views_of(factors, on);
    nb::list gradients;
    for (auto& matrix : without_gil([&] {
           return detail::factor_gradients<T>(x, views, {slopes.data(), slopes.shape(0)}, on);
         }))
      gradients.append(result_of(std::move(matrix), on));
    return gradients;
  });
}

}  // namespace

void bind_products(nb::module_& module) {
  bind_for<double>(module, "Fibers64", "TtvPlan64");
  bind_for<float>(module, "Fibers32", "TtvPlan32");
  bind_on_card<double>(module);
  bind_on_card<float>(module);
  bind_gradients<double>(module);
  bind_gradients<float>(module);
}

}  // namespace modeweave::python
