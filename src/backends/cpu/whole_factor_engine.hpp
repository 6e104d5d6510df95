#pragma once

#include "engine/engine.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// An engine whose factors have a padded row for every index, and no variances.
template <class T>
class WholeFactorEngine : public Engine<T> {
 public:
  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) final {
    pad_rows(factor, level_of(mode), rows_of(mode, moment).data, threads_);
    factor_changed(mode);
  }

  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* /*absent*/) final {
    return unpad_rows(rows_of(mode, moment).data, rank_, level_of(mode), threads_);
  }

 protected:
  WholeFactorEngine(const Shape& shape, ValueScale values, std::size_t rank, int threads)
      : Engine<T>(shape, values), rank_(rank), stride_(padded_stride<T>(rank)), threads_(threads) {
    for (const Index dimension : shape) factors_.emplace_back(dimension, stride_, T{0});
    previous_ = factors_;
  }

  // Drops whatever was worked out from that factor.
  virtual void factor_changed(std::size_t mode) = 0;

  Rows<T> rows_of(std::size_t mode, Moment moment) {
    if (moment == Moment::variance) this->lacking();
    Matrix<T>& factor = (moment == Moment::mean ? factors_ : previous_)[mode];
    return {factor.data(), factor.rows(), stride_};
  }

  std::size_t rank_;
  std::size_t stride_;
  int threads_;
  std::vector<Matrix<T>> factors_;
  std::vector<Matrix<T>> previous_;

 private:
  [[nodiscard]] Level level_of(std::size_t mode) const {
    return Level::whole(mode, this->shape()[mode]);
  }
};

}  // namespace modeweave::detail
