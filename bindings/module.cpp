#include "arrays.hpp"
#include "backends/cuda/backends.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"
#include "engine/support.hpp"

namespace modeweave::python {
namespace {

// OSError's constructor picks the subclass, such as FileNotFoundError, from the number.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

void bind_resources(nb::module_& module) {
  nb::enum_<Device>(module, "Device")
      .value("cpu", Device::cpu)
      .value("cuda", Device::cuda)
      .value("fpga-sim", Device::fpga_sim)
      .value("fpga", Device::fpga);
  nb::class_<Resources>(module, "Resources")
      .def(nb::init<int, Device, std::optional<int>>(), nb::arg("threads"), nb::arg("device"),
           nb::arg("card").none());
  module.def("set_cuda_library_folders", [](std::vector<std::string> folders) {
    detail::cuda_library_folders() = std::move(folders);
  });
  module.def("require_memory", detail::require_memory);
  module.def("default_threads", [] { return detail::resolve_threads(0); });
  module.def("support", [] {
    nb::list rows;
    for (const detail::Support& row : detail::kSupport)
      rows.append(nb::make_tuple(row.name, row.mpi, row.cuda, row.fpga));
    return rows;
  });
  module.def("devices", [] {
    nb::list rows;
    for (const DeviceStatus& status : devices()) {
      rows.append(nb::make_tuple(status.name, status.available, status.detail));
    }
    return rows;
  });
}

}  // namespace
}  // namespace modeweave::python

NB_MODULE(_core, module) {
  using namespace modeweave::python;
  // Objects that other packages still hold at exit are no fault to print at users.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  bind_resources(module);
  bind_tensor(module);
  bind_tables(module);
  bind_files(module);
  bind_products(module);
  bind_cp(module);
  bind_card_fits(module);
  bind_analysis(module);
  bind_scoring(module);
  bind_watch(module);
  bind_study(module);
  bind_fill(module);
  bind_mpi(module);
  bind_tubal(module);
  bind_parafac2(module);
  bind_coupled(module);
  bind_npls(module);
  bind_complex(module);
  bind_train(module);
  bind_complete(module);
  bind_ranker(module);
}
