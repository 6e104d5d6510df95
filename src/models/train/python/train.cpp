#include "family.hpp"

namespace modeweave::python {

void bind_train(nb::module_& module) {
  const auto parts = [](TensorTrain train) {
    return nb::make_tuple(to_numpy(std::move(train.cores)), train.error);
  };
  nb::class_<TrainOptions>(module, "TrainOptions")
      .def(nb::init<std::optional<double>, std::vector<std::size_t>>(), nb::arg("error").none(),
           nb::arg("ranks"));
  module.def("tensor_train", [=](const InVector<double>& cells, const Shape& shape,
                                 const TrainOptions& options, const Resources& on) {
    return parts(without_gil([&] { return tensor_train({cells.data(), shape}, options, on); }));
  });
  module.def("round_train", [=](const Factors& cores, const TrainOptions& options) {
    return parts(without_gil([&] { return rounded({copy_of(cores)}, options); }));
  });
  module.def("train_to_dense", [](const Factors& cores) {
    return to_numpy(without_gil([&] { return to_dense(TensorTrain{copy_of(cores)}); }));
  });
  module.def("predict_train", [](const Factors& cores, const InMatrix<std::int64_t>& coords) {
    return to_numpy(
        without_gil([&] { return predict(TensorTrain{copy_of(cores)}, view(coords)); }));
  });
}

}  // namespace modeweave::python
