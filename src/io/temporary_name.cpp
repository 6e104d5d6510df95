#include "io/temporary_name.hpp"

#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>

namespace modeweave::detail {
namespace {

// A signal handler may take no lock and free no memory, so the names lie in fixed slots.
struct NameSlot {
  std::atomic<bool> taken;
  std::atomic<pid_t> owner;  // Set once the name is whole. A forked child must leave it alone.
  char name[PATH_MAX];
};
constexpr std::size_t kNameSlots = 32;
NameSlot name_slots[kNameSlots];

void remove_files_and_die(int number) {
  for (const NameSlot& slot : name_slots) {
    if (slot.owner == getpid()) unlink(slot.name);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// The handler stays, as with no names left it does just what the default would.
void catch_fatal_signals() {
  for (const int number : {SIGTERM, SIGHUP, SIGINT}) {
    struct sigaction present{};
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler == SIG_DFL)
      std::signal(number, remove_files_and_die);
  }
}

}  // namespace

TemporaryName::TemporaryName(Path path) : path_(std::move(path)) {
  while (slot_ < kNameSlots && name_slots[slot_].taken.exchange(true)) ++slot_;
  if (slot_ == kNameSlots) return;
  NameSlot& slot = name_slots[slot_];
  slot.name[path_.native().copy(slot.name, PATH_MAX - 1)] = '\0';
  slot.owner = getpid();
  catch_fatal_signals();
}

TemporaryName::~TemporaryName() {
  unlink(path_.c_str());
  if (slot_ == kNameSlots) return;
  name_slots[slot_].owner = 0;
  name_slots[slot_].taken = false;
}

}  // namespace modeweave::detail
