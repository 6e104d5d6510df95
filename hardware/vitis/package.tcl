# NOT RUN: this script has never met Vivado. It packages the RTL kernel as rtl.xo.
create_project -force packaging packaging
add_files -norecurse [concat [glob ../rtl/*.sv] mttkrp.v]
set_property top mttkrp [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir ip -vendor modeweave -library kernel -taxonomy /KernelIP -import_files

set core [ipx::current_core]
set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
set_property vitis_drc {ctrl_protocol ap_ctrl_hs} $core
set_property ipi_drc {ignore_freq_hz true} $core
ipx::associate_bus_interfaces -clock ap_clk -reset ap_rst_n $core
ipx::associate_bus_interfaces -busif s_axi_control -clock ap_clk $core
set block [lindex [ipx::get_address_blocks -of_objects [ipx::get_memory_maps -of_objects $core]] 0]
foreach n {0 1 2 3} {
  ipx::associate_bus_interfaces -busif m_axi_gmem$n -clock ap_clk $core
  set register [ipx::add_register bank$n $block]
  set_property address_offset [expr {16 + 12 * $n}] $register
  set_property size 64 $register
  set_property value m_axi_gmem$n [ipx::add_register_parameter ASSOCIATED_BUSIF $register]
}
ipx::update_checksums $core
ipx::check_integrity -kernel $core
ipx::save_core $core
package_xo -force -xo_path rtl.xo -kernel_name mttkrp -ctrl_protocol ap_ctrl_hs -ip_directory ip
