// The CUDA back end's entry points. Their arguments have been checked. Each throws DeviceError if
// there is no such GPU.
#pragma once

#include <span>

#include "backends/cuda/place.hpp"
#include "engine/dense_backend.hpp"
#include "engine/team.hpp"
#include "engine/tubal_backend.hpp"
#include "modeweave/products.hpp"
#include "modeweave/tubal.hpp"
#include "objective/cell_judge.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

int count_cuda_cards();
// The GPU's name and memory.
std::string describe_cuda_device(int card);
// Where else to look for NVIDIA's libraries. It must be set before their first use.
inline std::vector<std::string>& cuda_library_folders() {
  static std::vector<std::string> folders;
  return folders;
}

// If work of about `bytes` would not fit the card, its tensors and slices stay on the host, and go
// through the card in chunks.
std::unique_ptr<TubalBackend> make_cuda_tubal_backend(tubal::Scheme scheme, CudaPlace place,
                                                      double bytes);

// For Bitif::resident.
std::shared_ptr<const void> cuda_upload(const Bitif& tensor, CudaPlace place);

// A row-major result that stays on the card.
struct CardMatrix {
  std::shared_ptr<void> cells;
  std::size_t rows;
  std::size_t cols;
};
struct CardFibers {
  CardMatrix coords;
  CardMatrix values;
};

// Those named on_card take operands that are there too.
template <class T>
Matrix<T> cuda_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, CudaPlace place);
template <class T>
CardMatrix cuda_mttkrp_on_card(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                               std::size_t mode, CudaPlace place);
template <class T>
SemiSparseTensor<T> cuda_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                             CudaPlace place);
template <class T>
CardFibers cuda_ttm_on_card(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            CudaPlace place);
template <class T>
Bitif cuda_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
               std::span<const std::size_t> modes, bool are_on_card, CudaPlace place);

// A CP model's values at the stored cells, as a column, and each factor's gradient given theirs.
template <class T>
CardMatrix cuda_cell_values(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                            CudaPlace place);
template <class T>
std::vector<CardMatrix> cuda_factor_gradients(const Bitif& tensor,
                                              const std::vector<MatrixView<T>>& factors,
                                              const T* slopes, CudaPlace place);

// Judges every cell. `kept` holds the model's copy on the card, from one call to the next.
void cuda_judge(const CellJudge& host, std::shared_ptr<const void>& kept, CudaPlace place);

// In a team, every process holds whole factors, and its shard must not renumber any mode.
template <class T>
std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif& shard, std::size_t rank, Team& team,
                                            CudaPlace place);

template <class T>
std::unique_ptr<DenseBackend<T>> make_cuda_dense_backend(const DenseView<T>& x, bool is_on_card,
                                                         CudaPlace place);

}  // namespace modeweave::detail
