// What a family needs to run its solver on the driver.
#pragma once

#include "core/interrupts.hpp"
#include "modeweave/family.hpp"
#include "solve/driver.hpp"

namespace modeweave::detail {

// Refuses any other device. Gives the threads to use.
int require_cpu(const std::string& family, const Resources& resources);

void check_options(const FitOptions& options);

// Its starts race. There are as many as `most`, if an iteration takes few multiplications.
Search racing_search(const FitOptions& options, double work, std::size_t least, std::size_t most,
                     std::size_t race_length);

// From a squared error, as a fraction of the data's sum of squares.
Iterate least_squares_iterate(double fraction);

// It warns if the iterations ran out.
FitRecord record_of(Trace trace, const std::string& method, const FitOptions& options);

template <class Own>
struct Driven {
  std::unique_ptr<Own> solver;  // It has the winner's model.
  Trace trace;
};

// make(start) gives a solver, in a unique_ptr.
template <class Make>
auto drive_starts(const Make& make, const Search& search, const FitOptions& options) {
  Driven<typename decltype(make(0))::element_type> driven;
  const auto replace = [&](std::size_t start, bool) -> Solver& {
    driven.solver.reset();
    return *(driven.solver = make(start));
  };
  Team alone;
  driven.trace =
      drive(replace, search, {options.max_iters, options.progress, check_interrupt}, alone);
  return driven;
}

// Nesterov's extrapolation around a sweep that never raises its objective, restarted whenever the
// objective would rise (Mitchell, Ye and De Sterck).
class ExtrapolatingSolver : public Solver {
 public:
  struct Parameters {
    std::vector<Matrix<double>> moving;        // These are extrapolated.
    std::vector<Matrix<double>> resting = {};  // These are not.
  };

  void start() override { current_ = first(); }
  void update(std::size_t /*mode*/) override;
  Iterate end_iteration() override { return last_; }
  void serialize(const Archive& archive) override;

  [[nodiscard]] const Parameters& parameters() const { return current_; }

 protected:
  explicit ExtrapolatingSolver(const FitOptions& options);

  [[nodiscard]] virtual Parameters first() = 0;
  // Updates each parameter once.
  virtual Iterate sweep(Parameters& parameters) = 0;

 private:
  bool extrapolates_;
  Parameters current_;
  std::vector<Matrix<double>> previous_;
  std::size_t streak_ = 0;  // The sweeps since the last restart.
  Iterate last_;
};

// As Archive::each, but loading first makes the list as long as the one that was saved.
void serialize_list(const Archive& archive, const std::string& name,
                    std::vector<Matrix<double>>& matrices);

}  // namespace modeweave::detail
