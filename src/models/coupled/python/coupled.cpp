#include "family.hpp"

namespace modeweave::python {

void bind_coupled(nb::module_& module) {
  module.def("coupled",
             [](const std::vector<SparseTensor>& cells, const std::vector<std::size_t>& shared,
                std::size_t rank, const FitSettings& settings, const Resources& on) {
               std::vector<CoupledBlock> blocks;
               for (const SparseTensor& own : cells)
                 blocks.push_back({own, shared.at(blocks.size())});
               const FitOptions options = settings.options();
               CoupledModel model = without_gil([&] { return coupled(blocks, rank, options, on); });
               nb::dict fields = record_fields(model);
               fields["scores"] = to_numpy(std::move(model.scores));
               nb::list parts;
               for (BlockModel& own : model.blocks)
                 parts.append(nb::make_tuple(own.weights, own.shares, own.fit, own.noise,
                                             to_numpy(std::move(own.factors))));
               fields["blocks"] = parts;
               return fields;
             });
}

}  // namespace modeweave::python
