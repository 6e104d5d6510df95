// Takes the place of the whole back end in a build without CUDA.
#include "backends/cuda/backends.hpp"

#include "modeweave/errors.hpp"

namespace modeweave::detail {
namespace {

[[noreturn]] void no_cuda() { throw DeviceError("this build has no CUDA: " MODEWEAVE_NO_CUDA); }

}  // namespace

int count_cuda_cards() { no_cuda(); }
std::string describe_cuda_device(int) { no_cuda(); }
std::unique_ptr<TubalBackend> make_cuda_tubal_backend(tubal::Scheme, CudaPlace, double) {
  no_cuda();
}
std::shared_ptr<const void> cuda_upload(const Bitif&, CudaPlace) { no_cuda(); }
void cuda_judge(const CellJudge&, std::shared_ptr<const void>&, CudaPlace) { no_cuda(); }

#define MODEWEAVE_WITHOUT_CUDA(T)                                                                  \
  template <>                                                                                      \
  Matrix<T> cuda_mttkrp(const Bitif&, const std::vector<MatrixView<T>>&, std::size_t, CudaPlace) { \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  CardMatrix cuda_mttkrp_on_card(const Bitif&, const std::vector<MatrixView<T>>&, std::size_t,     \
                                 CudaPlace) {                                                      \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  SemiSparseTensor<T> cuda_ttm(const Bitif&, MatrixView<T>, std::size_t, CudaPlace) {              \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  CardFibers cuda_ttm_on_card(const Bitif&, MatrixView<T>, std::size_t, CudaPlace) {               \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  Bitif cuda_ttv(const Bitif&, std::span<const std::span<const T>>, std::span<const std::size_t>,  \
                 bool, CudaPlace) {                                                                \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  CardMatrix cuda_cell_values(const Bitif&, const std::vector<MatrixView<T>>&, CudaPlace) {        \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  std::vector<CardMatrix> cuda_factor_gradients(const Bitif&, const std::vector<MatrixView<T>>&,   \
                                                const T*, CudaPlace) {                             \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  std::unique_ptr<DenseBackend<T>> make_cuda_dense_backend(const DenseView<T>&, bool, CudaPlace) { \
    no_cuda();                                                                                     \
  }                                                                                                \
  template <>                                                                                      \
  std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif&, std::size_t, Team&, CudaPlace) {       \
    no_cuda();                                                                                     \
  }
MODEWEAVE_WITHOUT_CUDA(float)
MODEWEAVE_WITHOUT_CUDA(double)

}  // namespace modeweave::detail
