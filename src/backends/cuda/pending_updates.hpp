// Updates that are queued on the device, and whose summaries the host has not yet waited for. A
// later update's coefficients are worked out from those on the device.
#pragma once

#include "backends/cuda/session.hpp"
#include "engine/engine.hpp"

namespace modeweave::detail::cuda {

// An UpdateSummary on the device: any Gram matrix, and then the totals, `step` apart.
struct DeviceSummary {
  [[nodiscard]] std::size_t size() const {
    return gram_size + (totals == 0 ? 0 : (totals - 1) * step + 1);
  }
  [[nodiscard]] UpdateSummary read(const double* copy, std::size_t rank) const;

  DeviceArray numbers;
  std::size_t gram_size = 0;
  std::size_t totals = 0;
  std::size_t step = 1;
};

class PendingUpdates {
 public:
  PendingUpdates(Session& session, Scalar scalar, std::size_t order, std::size_t rank)
      : session_(session), scalar_(scalar), order_(order), rank_(rank) {}

  [[nodiscard]] bool empty() const { return updates_.empty(); }

  // On the device. They are doubles, but a LinearSolve's are of the engine's type.
  DeviceArray coefficients(std::size_t mode, const RowUpdate& rule, const Derivation& how);

  void add(std::size_t mode, DeviceSummary summary, Receiver receive);
  // For numbers that are no update's.
  void expect(const DeviceArray& numbers, std::size_t count, double* out);
  // Waits once, and then hands everything over in order.
  void synchronize();

 private:
  struct Update {
    std::size_t mode;
    DeviceSummary summary;
    DeviceArray column_scales;  // A LinearSolve's.
    Receiver receive;
    const double* copy;
  };
  struct Expected {
    const double* copy;
    std::size_t count;
    double* out;
  };

  [[nodiscard]] const Update* latest(std::size_t mode) const;
  const double* posted(const std::vector<double>& numbers);
  OtherModes others_of(std::size_t mode, const Derivation& how, bool are_grams);
  DeviceArray solve_matrix(std::size_t mode, const Derivation& how);

  Session& session_;
  Scalar scalar_;
  std::size_t order_, rank_;
  std::vector<Update> updates_;
  std::vector<Expected> expected_;
  std::vector<DeviceArray> posted_;
  DeviceArray column_scales_;
};

}  // namespace modeweave::detail::cuda
