#include <cstring>

#include "backends/cuda/backends.hpp"
#include "backends/cuda/session.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The model's part of a judge, with its arrays on the card.
struct ResidentModel {
  int card;
  CellJudge judge;
  std::vector<DeviceArray> arrays;
};

template <class T>
DeviceArray upload_rows(Session& session, MatrixView<T> matrix) {
  return session.upload(matrix.rows * matrix.cols * sizeof(T),
                        [&](std::size_t begin, std::size_t end, std::byte* bytes) {
                          auto* out = reinterpret_cast<T*>(bytes);
                          std::size_t row = begin / sizeof(T) / matrix.cols;
                          for (std::size_t col = begin / sizeof(T) % matrix.cols; begin < end;
                               begin += sizeof(T)) {
                            *out++ = matrix(row, col);
                            if (++col == matrix.cols) {
                              col = 0;
                              ++row;
                            }
                          }
                        });
}

std::shared_ptr<const ResidentModel> upload_model(Session& session, const CellJudge& host) {
  auto model = std::make_shared<ResidentModel>(ResidentModel{session.card(), host, {}});
  const auto send = [&](const double*& numbers, std::size_t count) {
    numbers =
        model->arrays.emplace_back(session.upload(numbers, count * sizeof(double))).get<double>();
  };
  send(model->judge.weights, host.rank);
  for (JudgedMode& mode : std::span(model->judge.modes, host.order)) {
    const DeviceArray& rows = model->arrays.emplace_back(upload_rows(session, mode.factor));
    mode.factor = {rows.get<double>(), mode.factor.rows, host.rank};
    for (const double** figures : {&mode.sums, &mode.means, &mode.variances, &mode.average})
      send(*figures, host.rank);
    send(mode.shares, mode.factor.rows);
  }
  return model;
}

}  // namespace
}  // namespace cuda

void cuda_judge(const CellJudge& host, std::shared_ptr<const void>& kept, CudaPlace place) {
  using namespace cuda;
  const std::size_t count = host.cells.rows;
  if (count == 0) return;
  Session session(place);
  if (!kept || static_cast<const ResidentModel*>(kept.get())->card != place.card)
    kept = upload_model(session, host);
  CellJudge judge = static_cast<const ResidentModel*>(kept.get())->judge;
  const DeviceArray cells = upload_rows(session, host.cells);
  const DeviceArray observed = host.observed != nullptr
                                   ? session.upload(host.observed, count * sizeof(double))
                                   : DeviceArray{};
  // One array holds all three results, so that one transfer fetches them.
  Buffer<double> results(2 * count + (count + 1) / 2);
  const DeviceArray on_card = session.allocate(results.size(), Scalar::float64);
  judge.cells = {cells.get<std::int64_t>(), count, host.order};
  judge.observed = observed.get<double>();
  judge.surprise = on_card.get<double>();
  judge.expected = judge.surprise + count;
  judge.reason = reinterpret_cast<std::int32_t*>(judge.expected + count);
  session.launch(JudgeCells{{}, count, judge});
  session.download(results.data(), on_card.get(), results.size() * sizeof(double));
  std::copy_n(results.data(), count, host.surprise);
  std::copy_n(results.data() + count, count, host.expected);
  std::memcpy(host.reason, results.data() + 2 * count, count * sizeof(std::int32_t));
}

}  // namespace modeweave::detail
