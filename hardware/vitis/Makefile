# NOT RUN: these rules have never met Vitis or a card.
#   make rtl.xclbin PLATFORM=...    or    make hls.xclbin PLATFORM=...
# for a platform with four DDR banks. Then point MODEWEAVE_XCLBIN at the result.
rtl.xo: package.tcl mttkrp.v $(wildcard ../rtl/*.sv)
	vivado -mode batch -source package.tcl

hls.xo: $(wildcard ../hls/*)
	v++ --compile --target hw --platform $(PLATFORM) --kernel mttkrp --output $@ ../hls/mttkrp.cpp

%.xclbin: %.xo
	v++ --link --target hw --platform $(PLATFORM) --output $@ $< \
		$(foreach n,0 1 2 3,--connectivity.sp 'mttkrp_1.bank$(n):DDR[$(n)]')
