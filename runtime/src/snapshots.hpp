// An input reads as it was when its launch began. One that the launch could overwrite too early is copied first.
// So is an argument that a backward kernel writes, since the caller must find it unchanged.
#pragma once

#include <deque>

#include "arguments.hpp"

namespace aotc::detail {

// Keeps the memory of its copies, so that a steady frame allocates nothing. The caller holds the device's lock.
class Snapshots {
 public:
  // Issues the copies, and gives the arguments to launch with. They last until the next call.
  Result<Arguments> take(const std::shared_ptr<DeviceState>& device, const tables::Variant& variant,
                         Arguments arguments, Span<Varying> varying);

 private:
  struct Copy {
    View bytes;
    View view;  // of those
    AnyTexture texture;
    TextureView texture_view;
  };

  Status reserve(Copy& copy, int64_t size);
  Status copy_view(Copy& copy, const View& source, bool is_written);
  Status copy_texture(Copy& copy, const AnyTexture& source);
  Result<AnyTexture> spare_texture(const AnyTexture& like);

  std::shared_ptr<DeviceState> device_;
  std::vector<const void*> arguments_;
  std::deque<Copy> copies_;
  size_t taken_ = 0;                  // of the copies, by this launch
  std::vector<AnyTexture> textures_;  // oldest first
  bool were_captured_ = false;
};

// Whether the launch writes within a binding that the program declares non-writable, as it does when two fields of
// one struct are its input and its output.
bool breaks_non_writable(const DeviceState& device, const tables::Variant& variant, const tables::Program& program,
                         Arguments arguments);

}  // namespace aotc::detail
