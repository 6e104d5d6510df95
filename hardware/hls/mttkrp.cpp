// The Vitis kernel. Its four arguments get the registers at 0x10, 0x1C, 0x28 and 0x34, as in the
// RTL. HLS does not show a kernel its AXI errors, so the status register only ever reads zero.
#include "unit.hpp"

using modeweave_hls::Word;

#ifndef MODEWEAVE_HLS_NUMBER
#define MODEWEAVE_HLS_NUMBER float
#endif

extern "C" void mttkrp(Word* bank0, Word* bank1, Word* bank2, Word* bank3,
                       [[maybe_unused]] unsigned status) {
#pragma HLS INTERFACE m_axi port = bank0 bundle = gmem0 offset = slave max_read_burst_length = 64
#pragma HLS INTERFACE m_axi port = bank1 bundle = gmem1 offset = slave max_read_burst_length = 64
#pragma HLS INTERFACE m_axi port = bank2 bundle = gmem2 offset = slave max_read_burst_length = 64
#pragma HLS INTERFACE m_axi port = bank3 bundle = gmem3 offset = slave max_read_burst_length = 64
#pragma HLS INTERFACE s_axilite port = status offset = 0x40
#pragma HLS INTERFACE ap_ctrl_hs port = return
  modeweave_hls::run_units<MODEWEAVE_HLS_NUMBER>(bank0, bank1, bank2, bank3);
}
