#include "io/scratch_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace modeweave::detail {

ScratchFile::ScratchFile(Path output) : output_(std::move(output)) {
  std::string name = output_.parent_path() / ".modeweave-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail_on_file("cannot write", output_);
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(descriptor_); }

std::uint64_t ScratchFile::append(std::string_view bytes) {
  const std::uint64_t start = size_;
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(size_));
    if (written < 0) fail_on_file("cannot write", output_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
    size_ += static_cast<std::size_t>(written);
  }
  return start;
}

void ScratchFile::read(std::uint64_t offset, void* out, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done, bytes - done,
                              static_cast<off_t>(offset + done));
    if (got <= 0) fail_on_file("cannot read beside", output_);
    done += static_cast<std::size_t>(got);
  }
}

void ScratchFile::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_on_file("cannot write", output_);
  size_ = 0;
}

}  // namespace modeweave::detail
