# A real FPGA card needs XRT. Debian's pkg-config file for it has the wrong paths.
find_path(MODEWEAVE_XRT_HEADERS xrt/xrt_kernel.h
          PATHS $ENV{XILINX_XRT}/include /opt/xilinx/xrt/include /usr/include/xrt NO_DEFAULT_PATH REQUIRED)
