// Drives either kernel on a real card. XRT is opened on first use, so that the package imports
// without it. A build with MODEWEAVE_XRT_LINKED links it instead.
#include <dlfcn.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

#include <cstdlib>

#include "backends/fpga/card.hpp"
#include "core/errors.hpp"

#ifdef MODEWEAVE_XRT_LINKED
#define MODEWEAVE_XRT_CALL(name) name
#else
#define MODEWEAVE_XRT_CALL(name) reinterpret_cast<decltype(&name)>(find_routine(#name))
#endif

namespace modeweave::detail::fpga {
namespace {

using Handle = std::shared_ptr<void>;

[[maybe_unused]] void* find_routine(const char* name) {
  static void* const library = dlopen("libxrt_coreutil.so.2", RTLD_LAZY | RTLD_GLOBAL);
  void* const routine = library != nullptr ? dlsym(library, name) : nullptr;
  if (routine == nullptr)
    throw DeviceError(concat("cannot load ", name, " from XRT's libxrt_coreutil.so.2"));
  return routine;
}

void check(int status, const char* step) {
  if (status != 0) throw DeviceError(concat("XRT failed to ", step, ", with code ", status));
}

Handle owned(void* handle, int (*close)(void*), const char* step) {
  if (handle == nullptr) throw DeviceError(concat("XRT failed to ", step));
  return {handle, close};
}

// Despite its C interface, XRT throws if it is not set up.
Handle first_device() try {
  void* const device = MODEWEAVE_XRT_CALL(xrtDeviceOpen)(0);
  if (device == nullptr) throw std::runtime_error("it finds none on this machine");
  return {device, MODEWEAVE_XRT_CALL(xrtDeviceClose)};
} catch (const std::exception& error) {
  throw DeviceError(concat("XRT cannot open an FPGA card: ", error.what()));
}

class XrtBank final : public Bank {
 public:
  XrtBank(void* device, int group, std::size_t words) {
    void* const made = MODEWEAVE_XRT_CALL(xrtBOAlloc)(device, words * sizeof(Word), 0, group);
    if (made == nullptr)
      throw MemoryError(concat("the card has no room for ", words * sizeof(Word), " bytes"));
    buffer = Handle(made, MODEWEAVE_XRT_CALL(xrtBOFree));
    words_ = {static_cast<Word*>(MODEWEAVE_XRT_CALL(xrtBOMap)(made)), words};
    check(words_.data() == nullptr ? -1 : 0, "map a buffer");
  }

  [[nodiscard]] std::span<Word> words() override { return words_; }
  void send(std::size_t at, std::size_t count) override {
    move(XCL_BO_SYNC_BO_TO_DEVICE, at, count);
  }
  void fetch(std::size_t at, std::size_t count) override {
    move(XCL_BO_SYNC_BO_FROM_DEVICE, at, count);
  }

  Handle buffer;

 private:
  void move(xclBOSyncDirection direction, std::size_t at, std::size_t count) const {
    if (count == 0) return;
    check(MODEWEAVE_XRT_CALL(xrtBOSync)(buffer.get(), direction, count * sizeof(Word),
                                        at * sizeof(Word)),
          "move a buffer");
  }

  std::span<Word> words_;
};

class XrtCard final : public Card {
 public:
  explicit XrtCard(const char* xclbin) : device_(first_device()) {
    check(MODEWEAVE_XRT_CALL(xrtDeviceLoadXclbinFile)(device_.get(), xclbin),
          "load MODEWEAVE_XCLBIN");
    xuid_t uuid;
    check(MODEWEAVE_XRT_CALL(xrtDeviceGetXclbinUUID)(device_.get(), uuid), "identify the xclbin");
    // Only a kernel that is not shared lets its registers be read.
    kernel_ = owned(MODEWEAVE_XRT_CALL(xrtPLKernelOpenExclusive)(device_.get(), uuid, "mttkrp"),
                    MODEWEAVE_XRT_CALL(xrtKernelClose), "find the kernel 'mttkrp'");
  }

  [[nodiscard]] Geometry geometry() const override { return {}; }

  std::unique_ptr<Bank> allocate(std::size_t channel, std::size_t words) override {
    const int group =
        MODEWEAVE_XRT_CALL(xrtKernelArgGroupId)(kernel_.get(), static_cast<int>(channel));
    check(std::min(group, 0), "find a channel's memory");
    return std::make_unique<XrtBank>(device_.get(), group, words);
  }

  Cycles run(const Banks& banks) override {
    const Handle run = owned(MODEWEAVE_XRT_CALL(xrtRunOpen)(kernel_.get()),
                             MODEWEAVE_XRT_CALL(xrtRunClose), "prepare a run");
    int argument = 0;
    for (const auto& bank : banks) {
      void* const buffer = static_cast<XrtBank&>(*bank).buffer.get();
      check(MODEWEAVE_XRT_CALL(xrtRunSetArg)(run.get(), argument++, buffer), "set an argument");
    }
    check(MODEWEAVE_XRT_CALL(xrtRunStart)(run.get()), "start the kernel");
    const ert_cmd_state state = MODEWEAVE_XRT_CALL(xrtRunWait)(run.get());
    check(state == ERT_CMD_STATE_COMPLETED ? 0 : state, "finish the kernel");
    std::uint32_t status = 0;
    check(MODEWEAVE_XRT_CALL(xrtKernelReadRegister)(kernel_.get(), kStatusRegister, &status),
          "read the status");
    check_status(status);
    return {};
  }

 private:
  Handle device_, kernel_;
};

}  // namespace

std::unique_ptr<Card> open_xrt_card() {
  const char* const xclbin = std::getenv("MODEWEAVE_XCLBIN");
  if (xclbin == nullptr)
    throw DeviceError("set MODEWEAVE_XCLBIN to the kernel that hardware/vitis builds");
  return std::make_unique<XrtCard>(xclbin);
}

}  // namespace modeweave::detail::fpga
