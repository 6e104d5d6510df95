// Headers that are compiled once for each instruction set put their code in this inline namespace,
// so that the linker cannot hand a newer CPU's copy of a function to an older CPU.
#pragma once

#ifndef MODEWEAVE_ISA
#define MODEWEAVE_ISA generic
#endif
