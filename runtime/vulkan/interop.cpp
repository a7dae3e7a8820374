// The checks behind aotc/vulkan.hpp.
#include <utility>

#include "device_state.hpp"
#include "vulkan_backend.hpp"

namespace aotc::vulkan {
namespace {

VulkanBackend& backend_of(DeviceState& device) { return static_cast<VulkanBackend&>(*device.backend); }

Status check_adopted(const Device& device) {
  if (!device.state()) return empty_handle("device");
  if (!device.is_cuda() && backend_of(*device.state()).context().is_adopted) return {};
  return {Code::invalid_argument, "the app's objects need a device from aotc::vulkan::adopt()"};
}

// The storage that already stands for the app's object, or else a new one, whose memory `set_up` fills in.
template <class SetUp>
Result<std::shared_ptr<Storage>> storage_for(const Device& device, VkObjectType type, uint64_t handle, int64_t size,
                                             SetUp set_up) {
  AOTC_LOCK(*device.state());
  VulkanBackend& backend = backend_of(*device.state());
  for (auto each = backend.wrapped.begin(); each != backend.wrapped.end();)
    each = each->second.expired() ? backend.wrapped.erase(each) : std::next(each);
  std::weak_ptr<Storage>& known = backend.wrapped[{type, handle}];
  if (auto storage = known.lock()) return storage;
  auto memory = backend.app_memory();
  AOTC_TRY(set_up(*memory));
  auto storage = std::make_shared<Storage>(device.state(), memory.release(), size);
  storage->memory->wrapper = known = storage;
  return storage;
}

Status change_owner(const AnyTexture& image, VkImageLayout layout, bool to_app) {
  const char* call = to_app ? "release" : "acquire";
  if (!image.storage()) return empty_handle("texture");
  DeviceState& device = *image.storage()->device;
  Memory& memory = *image.storage()->memory;
  if (Device(image.storage()->device).is_cuda() || !own(memory).is_apps)
    return fail(Code::invalid_argument, {call, ": the texture is not one of the app's images"});
  if (to_app && (layout == VK_IMAGE_LAYOUT_UNDEFINED || layout == VK_IMAGE_LAYOUT_PREINITIALIZED))
    return fail(Code::invalid_argument, {call, ": an image cannot be left in an undefined or preinitialised layout"});
  AOTC_LOCK(device);
  if (device.backend->script())
    return fail(Code::invalid_argument, {call, ": a graph cannot hold this; call it around the graph's run()"});
  if (to_app && memory.is_with_app) return fail(Code::invalid_argument, {call, ": the image was not acquired"});
  return backend_of(device).change_owner(memory, layout, to_app);
}

}  // namespace

#define AOTC_UNLESS(usage, flag) ((usage) & flag ? nullptr : #flag)

Result<Device> adopt(const AppDevice& app, const DeviceOptions& options) {
  if (!app.instance || !app.physical || !app.device || !app.queue)
    return fail(Code::invalid_argument, {"adopt: the instance, physical device, device and queue must all be given"});
  auto backend = std::make_unique<VulkanBackend>();
  AOTC_TRY(backend->open(options, &app));
  return open_device(std::unique_ptr<Backend>(std::move(backend)), options);
}

Result<View> wrap(const Device& device, const AppBuffer& buffer, const DType& dtype, Dims shape, VkDeviceSize offset) {
  AOTC_TRY(check_adopted(device));
  if (!buffer.buffer) return empty_handle("buffer");
  // Kernels reach memory in whole words.
  if (buffer.size < 4 || buffer.size > uint64_t(kMostBytes) || offset > buffer.size)
    return fail(Code::out_of_bounds, {"a buffer's size is its own, of 4 bytes or more, and holds the offset; got size ",
                                      buffer.size, " and offset ", offset});
  const auto size = int64_t(buffer.size) & -4;
  AOTC_ASSIGN(layout, dense_layout(dtype, shape));
  layout.offset = int64_t(offset);
  AOTC_TRY(check_layout(layout, size));
  AOTC_ASSIGN(storage,
              storage_for(device, VK_OBJECT_TYPE_BUFFER, uint64_t(buffer.buffer), size, [&](VulkanMemory& memory) {
                memory.buffer = buffer.buffer;
                const char* binding = AOTC_UNLESS(buffer.usage, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
                memory.missing_usage = {binding, binding, AOTC_UNLESS(buffer.usage, VK_BUFFER_USAGE_TRANSFER_SRC_BIT),
                                        AOTC_UNLESS(buffer.usage, VK_BUFFER_USAGE_TRANSFER_DST_BIT)};
                return Status();
              }));
  if (storage->size != size)
    return fail(Code::invalid_argument,
                {"the buffer is already wrapped with a size of ", storage->size, ", got ", buffer.size});
  return View(std::move(storage), layout);
}

Result<AnyTexture> wrap(const Device& device, const AppImage& image, Dims shape) {
  AOTC_TRY(check_adopted(device));
  if (!image.image) return empty_handle("image");
  Format format = Format(0);
  while (format != Format::none && to_vulkan(format) != image.format) format = Format(int(format) + 1);
  if (format == Format::none)
    return fail(Code::unsupported, {"aotc has no format for VkFormat ", int(image.format),
                                    "; for BGRA or sRGB, draw into an RGBA image and blit that"});
  AOTC_TRY(check_texture_shape(device, shape, format));
  if (!(image.usage & (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT)))
    return fail(Code::invalid_argument, {"the image needs VK_IMAGE_USAGE_SAMPLED_BIT or VK_IMAGE_USAGE_STORAGE_BIT"});
  AOTC_ASSIGN(storage, storage_for(device, VK_OBJECT_TYPE_IMAGE, uint64_t(image.image), 0, [&](VulkanMemory& memory) {
                memory.image = image.image;
                memory.is_with_app = true;
                memory.missing_usage = {AOTC_UNLESS(image.usage, VK_IMAGE_USAGE_SAMPLED_BIT),
                                        AOTC_UNLESS(image.usage, VK_IMAGE_USAGE_STORAGE_BIT),
                                        AOTC_UNLESS(image.usage, VK_IMAGE_USAGE_TRANSFER_SRC_BIT),
                                        AOTC_UNLESS(image.usage, VK_IMAGE_USAGE_TRANSFER_DST_BIT)};
                return memory.create_view(int(shape.size()), format);
              }));
  const VulkanMemory& memory = own(*storage->memory);
  if (memory.view_format != format || memory.view_rank != int(shape.size()))
    return fail(Code::invalid_argument, {"the image is already wrapped as a ", memory.view_rank, "D ",
                                         format_name(memory.view_format), " texture"});
  return AnyTexture(std::move(storage), shape, format);
}

#undef AOTC_UNLESS

Status acquire(const AnyTexture& image, VkImageLayout layout_before) {
  return change_owner(image, layout_before, false);
}
Status release(const AnyTexture& image, VkImageLayout layout_after) { return change_owner(image, layout_after, true); }

Result<Recording> record(const Device& device, VkCommandBuffer commands, Stages stages) {
  AOTC_TRY(check_adopted(device));
  if (!commands) return empty_handle("command buffer");
  AOTC_LOCK(*device.state());
  if (device.state()->backend->is_recording())
    return Status(Code::invalid_argument, "record: this thread is already recording; end that first");
  AOTC_ASSIGN(state, backend_of(*device.state()).record(commands, stages));
  return Recording(device.state(), state);
}

Recording& Recording::operator=(Recording&& other) noexcept {
  if (this == &other) return *this;
  drop();
  device_ = std::move(other.device_);
  state_ = std::exchange(other.state_, nullptr);
  return *this;
}

void Recording::drop() {
  const auto device = std::move(device_);
  if (!device) return;
  const Lock lock(*device);
  if (!device->backend->is_inherited()) backend_of(*device).drop(*state_);
  state_ = nullptr;
}

Status Recording::end() {
  if (!device_) return empty_handle("recording");
  AOTC_LOCK(*device_);
  if (!state_->thread) return {Code::invalid_argument, "end: the recording has already ended"};
  return backend_of(*device_).end(*state_);
}

Status Recording::finish() {
  const auto device = device_;
  if (!device) return {};
  drop();
  AOTC_LOCK(*device);
  return device->take_faults();
}

}  // namespace aotc::vulkan
