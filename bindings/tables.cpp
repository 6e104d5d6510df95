#include <nanobind/stl/pair.h>

#include "arrays.hpp"
#include "sparse/cell_sums.hpp"
#include "sparse/label_codes.hpp"

namespace modeweave::python {
namespace {

using detail::CellSums;

void add_entries(CellSums& sums, const std::vector<InVector<std::int32_t>>& codes,
                 const std::optional<InVector<double>>& values) {
  std::vector<std::span<const std::int32_t>> columns;
  columns.reserve(codes.size());
  for (const InVector<std::int32_t>& column : codes) columns.push_back(view(column));
  without_gil([&] { sums.add(columns, values ? view(*values) : std::span<const double>()); });
}

SparseTensor sums_to_tensor(
    CellSums& sums, const std::vector<std::pair<std::int32_t, InVector<std::int64_t>>>& given,
    const Shape& shape, bool is_float32, const BuildOptions& options) {
  std::vector<CellSums::Numbering> numberings;
  numberings.reserve(given.size());
  for (const auto& [first_code, indices] : given) numberings.push_back({first_code, view(indices)});
  const DType dtype = is_float32 ? DType::float32 : DType::float64;
  return detail::Bitif::wrap(
      without_gil([&] { return sums.to_tensor(numberings, shape, dtype, options); }));
}

nb::tuple add_labels(detail::LabelCodes& known, const InVector<std::uint8_t>& bytes,
                     const InVector<std::int64_t>& offsets, char kind) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  auto coded = without_gil([&] { return known.add(text, view(offsets), kind); });
  return nb::make_tuple(to_numpy(std::move(coded.codes)), to_numpy(std::move(coded.firsts)));
}

}  // namespace

void bind_tables(nb::module_& module) {
  nb::class_<detail::LabelCodes>(module, "LabelCodes").def(nb::init()).def("add", add_labels);
  nb::class_<CellSums>(module, "CellSums")
      .def(nb::init<std::size_t, bool>())
      .def("add", add_entries, nb::arg("codes"), nb::arg("values").none())
      .def("to_tensor", sums_to_tensor);
}

}  // namespace modeweave::python
