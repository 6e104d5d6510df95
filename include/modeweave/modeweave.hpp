// The whole public API, but for mpi.hpp. Names in `modeweave::detail` are not part of it.
#pragma once

#include "modeweave/analysis.hpp"
#include "modeweave/cp.hpp"
#include "modeweave/errors.hpp"
#include "modeweave/fill.hpp"
#include "modeweave/io.hpp"
#include "modeweave/matrix.hpp"
#include "modeweave/products.hpp"
#include "modeweave/resources.hpp"
#include "modeweave/scoring.hpp"
#include "modeweave/sparse_tensor.hpp"
#include "modeweave/tubal.hpp"
#include "modeweave/tucker.hpp"
#include "modeweave/watch.hpp"
