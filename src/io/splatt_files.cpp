#include "io/splatt_files.hpp"

#include <list>

#include "core/errors.hpp"
#include "io/atomic_file.hpp"
#include "io/text_output.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {
namespace {

// The header's 20 bytes leave the arrays unaligned.
template <class Stored, class Out>
void copy_unaligned(const SharedBytes& array, std::uint64_t first, std::size_t count, Out* out) {
  for (std::size_t i = 0; i < count; ++i) {
    Stored item;
    std::memcpy(&item, array.data.get() + (first + i) * sizeof item, sizeof item);
    out[i] = static_cast<Out>(item);
  }
}

class SplattSource final : public EntrySource {
 public:
  explicit SplattSource(const SharedBytes& file) {
    ByteCursor cursor(file);
    const auto magic = cursor.next<std::int32_t>();
    index_width_ = cursor.next<std::uint64_t>();
    value_width_ = cursor.next<std::uint64_t>();
    if (magic != 0 || (index_width_ != 4 && index_width_ != 8) ||
        (value_width_ != 4 && value_width_ != 8)) {
      refuse("this is not a SPLATT coordinate file: its header is not 0 and two widths of 4 or 8");
    }
    const auto next_number = [&] {
      return index_width_ == 4 ? cursor.next<std::uint32_t>() : cursor.next<std::uint64_t>();
    };
    const std::uint64_t order = next_number();
    check_order(order);
    for (std::size_t mode = 0; mode < order; ++mode) {
      const std::uint64_t dimension = next_number();
      if (dimension > kMaxDimension) refuse("dimension ", dimension, " is past ", kMaxDimension);
      shape.push_back(static_cast<Index>(dimension));
    }
    size = next_number();
    for (std::size_t mode = 0; mode < order; ++mode)
      indices_.push_back(cursor.take(size, index_width_));
    values_ = cursor.take(size, value_width_);
    if (cursor.remaining() != 0) refuse(cursor.remaining(), " bytes follow the last value");
  }

  void read(std::uint64_t first, Batch& batch) const override {
    std::uint64_t wide[kBlockCapacity];
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      if (index_width_ == 4) {
        copy_unaligned<std::uint32_t>(indices_[mode], first, batch.count, wide);
      } else {
        copy_unaligned<std::uint64_t>(indices_[mode], first, batch.count, wide);
      }
      for (std::size_t i = 0; i < batch.count; ++i) {
        if (wide[i] >= shape[mode]) {
          throw EntryError(first + i, concat("index ", wide[i], " of mode ", mode,
                                             " is outside its dimension, ", shape[mode]));
        }
        batch.index[mode][i] = static_cast<Index>(wide[i]);
      }
    }
    if (value_width_ == 4) {
      copy_unaligned<float>(values_, first, batch.count, batch.value);
    } else {
      copy_unaligned<double>(values_, first, batch.count, batch.value);
    }
    check_values(first, batch);
  }

 private:
  std::uint64_t index_width_;
  std::uint64_t value_width_;
  std::vector<SharedBytes> indices_;
  SharedBytes values_;
};

template <class Stored>
void write_arrays(const Bitif& tensor, const ByteSink& sink) {
  const std::int32_t magic = 0;
  const std::uint64_t widths[] = {sizeof(Stored), sizeof(double)};
  std::vector<Stored> numbers = {static_cast<Stored>(tensor.order())};
  numbers.insert(numbers.end(), tensor.shape.begin(), tensor.shape.end());
  numbers.push_back(static_cast<Stored>(tensor.nnz));
  sink(bytes_of(&magic));
  sink(bytes_of(widths, 2));
  sink(bytes_of(numbers.data(), numbers.size()));
  Batch batch;
  for (std::size_t array = 0; array <= tensor.order(); ++array) {
    for (std::size_t block = 0; block < tensor.blocks(); ++block) {
      tensor.read_entries(block, batch);
      if (array == tensor.order()) {
        sink(bytes_of(batch.value, batch.count));
      } else {
        numbers.assign(batch.index[array], batch.index[array] + batch.count);
        sink(bytes_of(numbers.data(), numbers.size()));
      }
    }
  }
}

template <class T>
void write_rows(MatrixView<T> matrix, AtomicFile& file) {
  std::string line;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    line.clear();
    for (std::size_t col = 0; col < matrix.cols; ++col) {
      append_number(line, matrix(row, col), col + 1 < matrix.cols ? ' ' : '\n');
    }
    file.write(line);
  }
  file.sync();
}

}  // namespace

Bitif read_splatt_bin(const SharedBytes& file, const BuildOptions& options) {
  SplattSource source(file);
  return build(source, options);
}

void write_splatt_bin(const Bitif& tensor, const ByteSink& sink) {
  if (tensor.nnz <= kMaxDimension) return write_arrays<std::uint32_t>(tensor, sink);
  write_arrays<std::uint64_t>(tensor, sink);
}

template <class T>
void write_splatt_model(const CpView<T>& model, const Path& directory) {
  std::filesystem::create_directories(directory);
  // All are written before any is renamed, so that a failure leaves no mix of two models.
  std::list<AtomicFile> files;
  write_rows<T>({model.weights.data(), model.weights.size(), 1},
                files.emplace_back(directory / "lambda.mat"));
  for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
    write_rows(model.factors[mode],
               files.emplace_back(directory / concat("mode", mode + 1, ".mat")));
  }
  for (AtomicFile& file : files) file.commit();
  // An earlier model may have had more modes.
  for (std::size_t mode = model.factors.size(); mode < kMaxOrder; ++mode)
    std::filesystem::remove(directory / concat("mode", mode + 1, ".mat"));
}

template void write_splatt_model(const CpView<float>&, const Path&);
template void write_splatt_model(const CpView<double>&, const Path&);

}  // namespace modeweave::detail
