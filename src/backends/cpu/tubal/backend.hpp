#pragma once

#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

std::unique_ptr<TubalBackend> make_cpu_tubal_backend(int threads);

}  // namespace modeweave::detail
