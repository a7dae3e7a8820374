#include "snapshots.hpp"

#include <algorithm>

#include "formula.hpp"
#include "message.hpp"
#include "strided_copy.hpp"
#include "texels.hpp"

namespace aotc::detail {

using tables::Access;
using tables::Kind;

namespace {

constexpr size_t kMostSpareTextures = 16;

// Whether `test` holds for some argument that the kernel writes, and whose storage is that of the input.
template <class Test> bool any_output_on(const tables::Variant& variant, Arguments arguments, size_t input, Test test) {
  const Storage* storage = storage_of(variant.arguments[input], arguments[input]);
  for (size_t output = 0; storage && output < arguments.size(); ++output)
    if (variant.arguments[output].access != Access::read &&
        shares_memory(storage, storage_of(variant.arguments[output], arguments[output])) && test(output))
      return true;
  return false;
}

bool needs_snapshot(const tables::Variant& variant, Arguments arguments, size_t input) {
  if (variant.arguments[input].access != Access::read) return false;
  return any_output_on(variant, arguments, input, [&](size_t output) {
    // A sampled image is read through a cache that stores do not pass through.
    if (!is_view(variant.arguments[input])) return true;
    const Layout read = absolute_layout(view_of(arguments[input]));
    const Layout written = absolute_layout(view_of(arguments[output]));
    auto allows = [&](const tables::InPlace& pair) {
      return pair.input == input && pair.output == output && holds(pair.condition, variant, arguments);
    };
    if (same_elements(read, written) && std::any_of(variant.in_place.begin(), variant.in_place.end(), allows))
      return false;
    return overlap(read, written) != Overlap::no;
  });
}

bool needs_private_copy(const tables::Variant& variant, Arguments arguments, Span<Varying> varying, size_t index) {
  const tables::Argument& argument = variant.arguments[index];
  if (!argument.writes_copy || !arguments[index]) return false;
  return argument.no_copy_if.terms.empty() || !always_holds(argument.no_copy_if, variant, arguments, varying);
}

}  // namespace

Result<Arguments> Snapshots::take(const std::shared_ptr<DeviceState>& device, const tables::Variant& variant,
                                  Arguments arguments, Span<Varying> varying) {
  taken_ = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool is_written = needs_private_copy(variant, arguments, varying, i);
    if (!is_written && !needs_snapshot(variant, arguments, i)) continue;
    if (taken_ == 0) {
      device_ = device;
      arguments_.assign(arguments.begin(), arguments.end());
      // The caller's own CUDA graph may run at any time, so it gets memory that nothing else uses.
      const bool is_captured = device->backend->is_captured();
      if (std::exchange(were_captured_, is_captured) || is_captured) {
        copies_.clear();
        textures_.clear();
      }
    }
    Copy& copy = taken_ < copies_.size() ? copies_[taken_] : copies_.emplace_back();
    copy.texture = {};
    ++taken_;
    if (variant.arguments[i].kind == Kind::texture) {
      AOTC_TRY(copy_texture(copy, texture_of(arguments[i])));
      arguments_[i] = &copy.texture;
    } else if (variant.arguments[i].kind == Kind::texture_tensor) {
      const TextureView& source = texture_view_of(arguments[i]);
      AOTC_TRY(copy_texture(copy, source.texture()));
      copy.texture_view = {copy.texture, source.dtype(), source.map()};
      arguments_[i] = &copy.texture_view;
    } else {
      AOTC_TRY(copy_view(copy, view_of(arguments[i]), is_written));
      arguments_[i] = &copy.view;
    }
  }
  return taken_ ? Arguments(arguments_) : arguments;
}

Status Snapshots::reserve(Copy& copy, int64_t size) {
  if (copy.bytes.storage() && copy.bytes.storage()->size >= size) return {};
  copy.bytes = copy.view = {};
  AOTC_ASSIGN(bytes, allocate(device_, dtypes::uint8, {size}, Placement::device));
  copy.bytes = bytes;
  return {};
}

Status Snapshots::copy_view(Copy& copy, const View& source, bool is_written) {
  // A dimension that only repeats its elements does so in the copy too, unless they are to be written.
  Layout distinct = source.layout();
  for (int d = 0; d < distinct.rank; ++d)
    if (distinct.strides[d] == 0 && !is_written) distinct.shape[d] = std::min<int64_t>(distinct.shape[d], 1);
  AOTC_ASSIGN(dense, dense_layout(*distinct.dtype, distinct.dims()));
  AOTC_TRY(reserve(copy, byte_count(dense)));
  copy.bytes.storage()->is_private_copy = is_written;
  AOTC_ASSIGN(from, source.reinterpret(distinct));
  AOTC_ASSIGN(to, copy.bytes.reinterpret(dense));
  AOTC_TRY(copy_strided(from, to));
  AOTC_ASSIGN(whole, to.expand(source.layout().dims()));
  copy.view = whole;
  return {};
}

Status Snapshots::copy_texture(Copy& copy, const AnyTexture& source) {
  const Box box = whole_box(source);
  const int64_t texel = channel_count(source.format()) * channel_dtype(source.format()).size;
  const Extent bytes = {0, texel * box.size[0] * box.size[1] * box.size[2]};
  AOTC_TRY(reserve(copy, bytes.end));
  AOTC_ASSIGN(spare, spare_texture(source));
  copy.texture = spare;
  Memory& between = *copy.bytes.storage()->memory;
  AOTC_TRY(device_->backend->copy_from_image(between, bytes, *source.storage()->memory, box));
  return device_->backend->copy_to_image(between, bytes, *spare.storage()->memory, box);
}

Result<AnyTexture> Snapshots::spare_texture(const AnyTexture& like) {
  for (const AnyTexture& texture : textures_) {
    auto is_it = [&](const Copy& copy) { return copy.texture.storage() == texture.storage(); };
    const bool is_taken = std::any_of(copies_.begin(), copies_.begin() + ptrdiff_t(taken_), is_it);
    if (!is_taken && texture.dims() == like.dims() && texture.format() == like.format()) return texture;
  }
  if (textures_.size() == kMostSpareTextures) textures_.erase(textures_.begin());
  AOTC_ASSIGN(memory, device_->backend->create_image(int(like.dims().size()), whole_box(like), like.format()));
  return textures_.emplace_back(std::make_shared<Storage>(device_, memory, 0), like.dims(), like.format());
}

bool breaks_non_writable(const DeviceState& device, const tables::Variant& variant, const tables::Program& program,
                         Arguments arguments) {
  auto words_of = [&](size_t argument, int64_t alignment) {
    const Extent bytes = extent_of(layout_of(arguments[argument]));
    return Extent{bytes.begin & -alignment, (bytes.end + 3) & -4};
  };
  return std::any_of(program.bindings.begin(), program.bindings.end(), [&](const tables::Binding& binding) {
    const size_t input = size_t(binding.argument);
    return binding.is_non_writable && any_output_on(variant, arguments, input, [&](size_t output) {
             return words_of(input, device.limits.offset_alignment).intersects(words_of(output, 4));
           });
  });
}

}  // namespace aotc::detail
