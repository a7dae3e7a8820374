#include <algorithm>

#include "message.hpp"
#include "texels.hpp"

namespace aotc {

using namespace detail;

namespace {

Box box_of(Dims offset, Dims region) {
  Box box;
  for (size_t axis = 0; axis < region.size(); ++axis) {
    box.size[axis] = uint32_t(region[region.size() - 1 - axis]);
    if (!offset.empty()) box.offset[axis] = uint32_t(offset[region.size() - 1 - axis]);
  }
  return box;
}

std::vector<int64_t> texel_shape(const AnyTexture& texture, Dims region) {
  std::vector<int64_t> shape(region.begin(), region.end());
  shape.push_back(channel_count(texture.format()));
  return shape;
}

Status check_region(const AnyTexture& texture, Dims offset, Dims region, const DType& channel) {
  if (!texture.storage()) return empty_handle("texture");
  if (const DType& expected = channel_dtype(texture.format()); channel.id != expected.id)
    return fail(Code::wrong_type, {"the format ", format_name(texture.format()), " holds ", expected.name,
                                   " channels, got ", describe(channel)});
  const Dims shape = texture.dims();
  bool inside = offset.size() == shape.size() && region.size() == shape.size();
  for (size_t d = 0; inside && d < shape.size(); ++d)
    inside = offset[d] >= 0 && region[d] >= 0 && region[d] <= shape[d] - offset[d];
  if (!inside)
    return fail(Code::out_of_bounds,
                {"a region of ", region, " at ", offset, " does not lie in a texture of shape ", shape});
  return {};
}

// The region that `view` covers, once it is known to hold this texture's texels.
Result<Dims> region_of(const AnyTexture& texture, const View& view, Dims offset) {
  if (!texture.storage() || !view.storage()) return empty_handle("texture or tensor");
  if (view.storage()->device != texture.storage()->device)
    return fail(Code::invalid_argument, {"copy: the tensor and the texture are on different devices"});
  const Layout& layout = view.layout();
  const int rank = int(texture.dims().size()), channels = channel_count(texture.format());
  if (layout.rank == rank ? channels != 1 : layout.rank != rank + 1 || layout.shape[rank] != channels)
    return fail(Code::wrong_shape, {"a ", rank, "D ", format_name(texture.format()), " texture takes ", rank,
                                    " dimensions and then ", channels, " channels, got shape ", layout.dims()});
  const Dims region(layout.shape, size_t(rank));
  AOTC_TRY(check_region(texture, offset, region, *layout.dtype));
  return region;
}

// Whether the driver's own copy can use the view as it lies.
bool is_copyable(const View& view, Format format) {
  const int64_t texel = channel_count(format) * channel_dtype(format).size;
  return view.layout().is_contiguous() && view.layout().offset % std::max<int64_t>(texel, 4) == 0;
}

}  // namespace

Box detail::whole_box(const AnyTexture& texture) { return box_of({}, texture.dims()); }

Result<View> detail::allocate_texels(const AnyTexture& texture, Dims region, Placement placement) {
  return allocate(texture.storage()->device, channel_dtype(texture.format()), texel_shape(texture, region), placement);
}

AnyTexture::AnyTexture(std::shared_ptr<Storage> storage, Dims shape, Format format)
    : storage_(std::move(storage)), rank_(int(shape.size())), format_(format) {
  std::copy(shape.begin(), shape.end(), shape_);
}

Status detail::check_texture_shape(const Device& device, Dims shape, Format format) {
  const DeviceState& state = *device.state();
  if (shape.empty() || shape.size() > 3)
    return fail(Code::wrong_shape, {"a texture has 1, 2 or 3 dimensions, got shape ", shape});
  if (format >= Format::none) return fail(Code::invalid_argument, {"a texture needs a format"});
  const int64_t sides[] = {state.limits.texture_1d, state.limits.texture_2d, state.limits.texture_3d};
  for (int64_t size : shape) {
    if (size < 1) return fail(Code::wrong_shape, {"a texture cannot be empty, got shape ", shape});
    if (size > sides[shape.size() - 1])
      return fail(Code::unsupported, {"a texture of shape ", shape, " is too large: texture_", shape.size(), "d on ",
                                      device.name(), " allows ", sides[shape.size() - 1], " texels a side"});
  }
  if (!state.backend->format_support(format).sampled)
    return fail(Code::unsupported, {device.name(), " has no ", format_name(format), " textures"});
  return {};
}

Result<AnyTexture> Device::allocate_texture(Dims shape, Format format) const {
  if (!state_) return empty_handle("device");
  AOTC_TRY(check_texture_shape(*this, shape, format));
  AOTC_LOCK(*state_);
  AOTC_ASSIGN(memory, state_->backend->create_image(int(shape.size()), box_of({}, shape), format));
  const AnyTexture texture(std::make_shared<Storage>(state_, memory, 0), shape, format);
  if (!state_->backend->script()) return texture;
  texture.storage()->blank_in = state_->backend->script()->serial;
  // Like a tensor of zeros, one that is made in a graph starts anew on each run.
  AOTC_ASSIGN(zeros, allocate(channel_dtype(format), texel_shape(texture, shape), true));
  const int64_t origin[3] = {};
  AOTC_TRY(texture.copy_from(zeros, {origin, shape.size()}));
  return texture;
}

Status AnyTexture::copy_from(const View& source, Dims offset) const {
  AOTC_ASSIGN(region, region_of(*this, source, offset));
  const Layout& layout = source.layout();
  if (layout.count() == 0) return {};
  AOTC_LOCK(*storage_->device);
  if (is_copyable(source, format_))
    return storage_->device->backend->copy_to_image(*source.storage()->memory, extent_of(layout), *storage_->memory,
                                                    box_of(offset, region));
  AOTC_ASSIGN(dense, allocate(storage_->device, *layout.dtype, layout.dims(), Placement::device));
  AOTC_TRY(dense.copy_from(source));
  return copy_from(dense, offset);
}

Status AnyTexture::copy_to(const View& target, Dims offset) const {
  AOTC_ASSIGN(region, region_of(*this, target, offset));
  AOTC_TRY(check_writable(*target.storage()));
  const Layout& layout = target.layout();
  if (layout.count() == 0) return {};
  AOTC_LOCK(*storage_->device);
  if (is_copyable(target, format_))
    return storage_->device->backend->copy_from_image(*target.storage()->memory, extent_of(layout), *storage_->memory,
                                                      box_of(offset, region));
  AOTC_ASSIGN(dense, allocate(storage_->device, *layout.dtype, layout.dims(), Placement::device));
  AOTC_TRY(copy_to(dense, offset));
  return target.copy_from(dense);
}

Status AnyTexture::write(Dims offset, Dims region, const DType& channel, const void* host, size_t size) const {
  AOTC_TRY(check_region(*this, offset, region, channel));
  AOTC_ASSIGN(staged, stage(storage_->device, channel, texel_shape(*this, region), host, size));
  return from_host(*storage_, [&] { return copy_from(staged, offset); });
}

Status AnyTexture::read(Dims offset, Dims region, const DType& channel, void* host, size_t size) const {
  AOTC_TRY(check_region(*this, offset, region, channel));
  AOTC_TRY(storage_->device->check_not_recording("read a texture"));
  AOTC_ASSIGN(staged, allocate_texels(*this, region, Placement::staging));
  AOTC_TRY(copy_to(staged, offset));
  return staged.read(host, size);
}

}  // namespace aotc
