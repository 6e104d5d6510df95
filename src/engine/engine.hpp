// What a back end implements. An engine holds one tensor, sparse or dense, and a CP model's
// factors, so that it can fuse the steps of an update and keep everything on its device. Under MPI,
// every result is that of the whole tensor. The tensor must outlive the engine.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "engine/subspaces.hpp"
#include "engine/ttm_chain.hpp"
#include "engine/value_scale.hpp"
#include "objective/row_updates.hpp"

namespace modeweave::detail {

// What is kept of a factor's numbers. Only PosteriorStep uses their variances, and only
// Extrapolation their previous values. Both begin as zeros. A MultiplicativeStep keeps its boosts
// in the variances' place.
enum class Moment { mean, variance, previous, boost = variance };

struct UpdateSummary {
  std::vector<double> totals;  // As the rule defines them.
  Matrix<double> gram = {};    // Of the new factor, from LinearSolve, ProximalStep, and an
                               // Extrapolation that is not geometric.
};

using Receiver = std::function<void(UpdateSummary)>;

// How a rule's coefficients follow from the summaries of earlier updates. An engine that has held
// those back works the coefficients out again.
struct Derivation {
  // What the caller knows of a mode: its column sums for a MultiplicativeStep, or else its Gram
  // matrix.
  std::function<std::vector<double>(std::size_t mode)> of_mode = {};
  // A ProximalStep's L1 and L2 for each column. A LinearSolve's last weights, and then their floor.
  std::function<std::vector<double>()> constants = {};
  ColumnSize size = ColumnSize::norm;  // An Extrapolation's.
};

// What the back ends that wrap another have done.
struct EngineCounts {
  std::uint64_t bytes_exchanged = 0;
  std::uint64_t fpga_cycles = 0;
  std::uint64_t fpga_products = 0;
};

template <class T>
class Engine {
 public:
  Engine(Shape shape, ValueScale values) : shape_(std::move(shape)), values_(values) {}
  virtual ~Engine() = default;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] ValueScale value_scale() const { return values_; }

  virtual void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) = 0;
  // The engine may free its own copy, until set_factor. It may keep no row for an empty slice, and
  // gives `absent` for that, or zeros if it is null.
  [[nodiscard]] virtual Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) = 0;

  // Sums each slice as the rule needs, and applies the rule to its row. A PosteriorStep may go by a
  // `part` of the stored cells, from select(), which must outlive the engine. Null means all.
  virtual UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) = 0;

  // As update(), but a device may hold the summary back until synchronize() or any other call, and
  // so run a whole iteration with one wait. A LinearSolve of two steps must not come while it is
  // behind.
  virtual void update_later(std::size_t mode, const RowUpdate& rule, const Bitif* part,
                            const Derivation& /*how*/, const Receiver& receive) {
    receive(update(mode, rule, part));
  }
  [[nodiscard]] virtual bool is_behind() const { return false; }
  virtual void synchronize() {}
  // Says that this sum will be asked for before the next update, so that it can share a wait.
  virtual void expect_loss_sum(LossFunction /*loss*/, const Bitif* /*part*/) {}

  // The sums that the rule would get, with a row for every index. For a PosteriorStep, a row is
  // NormalEquations(rank, padded_stride<T>(rank)).
  [[nodiscard]] virtual Matrix<double> slice_sums(std::size_t /*mode*/, const RowUpdate& /*rule*/,
                                                  const Bitif* /*part*/) {
    lacking();
  }

  // |X - M|^2 for the factors times these weights, accurate even when it is near zero. Slow.
  [[nodiscard]] virtual double squared_residual(std::span<const double> weights) = 0;

  // The rest go by stored cells. support.hpp says which back ends have them. Once a PosteriorStep
  // has gone by a part, its sums of the Gaussian loss may be just those of squares.
  [[nodiscard]] virtual LossSums loss_sum(LossFunction /*loss*/, const Bitif* /*part*/) {
    lacking();
  }
  // The backup is a second copy of the means and the variances.
  virtual void back_up() { lacking(); }
  virtual void swap_with_backup() { lacking(); }
  [[nodiscard]] virtual std::unique_ptr<TtmChain> ttm_chain(
      const std::vector<std::size_t>& /*ranks*/, DType /*precision*/) {
    lacking();
  }
  // Null unless the back end keeps a Tucker model itself, in place of a chain.
  [[nodiscard]] virtual std::unique_ptr<Subspaces> subspaces(
      const std::vector<std::size_t>& /*ranks*/, DType /*precision*/) {
    return nullptr;
  }

 protected:
  [[noreturn]] static void lacking() { throw std::logic_error("this engine lacks that operation"); }

 private:
  Shape shape_;
  ValueScale values_;
};

}  // namespace modeweave::detail
