// An earlier name of analysis.hpp.
#pragma once

#include "modeweave/analysis.hpp"  // IWYU pragma: export
