#include "io/text_output.hpp"
#include "io/tns_file.hpp"
#include "io/tns_lines.hpp"

namespace modeweave::detail {

void write_tns(const Bitif& tensor, const ByteSink& sink) {
  constexpr std::size_t kChunk = std::size_t{64} << 10;
  Batch batch;
  Shape implied(tensor.order(), 0);
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, batch);
    for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
      const Index largest = *std::max_element(batch.index[mode], batch.index[mode] + batch.count);
      implied[mode] = std::max(implied[mode], largest + 1);
    }
  }
  std::string text;
  if (implied != tensor.shape) {
    text = concat(kShapeComment, ' ');
    for (const Index dimension : tensor.shape) append_number(text, dimension, ' ');
    text.back() = '\n';
  }
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, batch);
    for (std::size_t i = 0; i < batch.count; ++i) {
      for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
        append_number(text, batch.index[mode][i] + 1, ' ');
      }
      append_number(text, batch.value[i], '\n');
    }
    if (text.size() > kChunk) sink(std::exchange(text, {}));
  }
  sink(text);
}

}  // namespace modeweave::detail
