// Fits of an array that lies on a card.
#include "api/card_products.hpp"
#include "card_arrays.hpp"
#include "cp_settings.hpp"

namespace modeweave::python {
namespace {

template <class T>
void bind_fits_on_card(nb::module_& module) {
  using Cells = nb::ndarray<const T, nb::ndim<1>, nb::c_contig>;
  module.def("cp_on_card", [](const Cells& cells, const Shape& shape, std::size_t rank,
                              const CpSettings& settings, const Resources& on) {
    check_card_of(cells, on);
    const CpOptions options = settings.options();
    return to_python(without_gil(
        [&] { return detail::cp_on_card<T>({cells.data(), shape}, rank, options, on); }));
  });
  module.def("tucker_on_card",
             [](const Cells& cells, const Shape& shape, const std::vector<std::size_t>& ranks,
                bool float32, const CpSettings& settings, const Resources& on) {
               check_card_of(cells, on);
               const TuckerOptions options = settings.tucker_options(float32);
               return to_python(without_gil([&] {
                 return detail::tucker_on_card<T>({cells.data(), shape}, ranks, options, on);
               }));
             });
}

}  // namespace

void bind_card_fits(nb::module_& module) {
  bind_fits_on_card<double>(module);
  bind_fits_on_card<float>(module);
}

}  // namespace modeweave::python
