// Headers that are compiled once for each instruction set put their code in this inline namespace,
// so that the linker cannot hand a newer CPU's copy of a function to an older CPU.
#pragma once

#ifndef MODEWEAVE_ISA
#define MODEWEAVE_ISA generic
#endif

#define MODEWEAVE_PASTE(a, b) a##b
#define MODEWEAVE_JOIN(a, b) MODEWEAVE_PASTE(a, b)
#define MODEWEAVE_FOR_ISA(prefix) MODEWEAVE_JOIN(prefix, MODEWEAVE_ISA)
