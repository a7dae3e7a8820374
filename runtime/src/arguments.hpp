// The checks made before a launch. Messages name the argument; the caller adds the kernel.
#pragma once

#include "aotc/module.hpp"
#include "device_state.hpp"

namespace aotc::detail {

// Device, dtype, rank, format, alignment, shape rules and overlap.
Status check_arguments(const DeviceState& device, const tables::Variant& variant, Arguments arguments);
// A graph is checked once, so nothing that a size depends on may change.
Status check_varying(const tables::Variant& variant, const Varying& varying);

// The shape that the mapped arguments broadcast to, as that of a layout. Outputs must have all of it.
Result<Layout> broadcast_shape(const tables::Variant& variant, Arguments arguments);
// Whether an element of this tensor can also be reached by another index, or through another output.
bool is_shared(const tables::Variant& variant, Arguments arguments, size_t argument);

inline bool is_view(const tables::Argument& argument) {
  return argument.kind == tables::Kind::tensor || argument.kind == tables::Kind::buffer;
}
inline const View& view_of(const void* given) { return *static_cast<const View*>(given); }
inline const AnyTexture& texture_of(const void* given) { return *static_cast<const AnyTexture*>(given); }
inline const TextureView& texture_view_of(const void* given) { return *static_cast<const TextureView*>(given); }
inline const Layout& layout_of(const void* given) { return view_of(given).layout(); }
// The dimensions that are not those of an element.
inline int outer_rank(const tables::Argument& argument, const Layout& layout) {
  return layout.rank - int(argument.inner.size());
}
inline int64_t element_size(const tables::Argument& argument) {
  int64_t size = argument.dtype->size;
  for (int64_t dim : argument.inner) size *= dim;
  return size;
}
inline int64_t element_count(const tables::Argument& argument, const Layout& layout) {
  return byte_count(layout) / element_size(argument);
}

// Null for a value or an empty handle.
Storage* storage_of(const tables::Argument& argument, const void* given);

}  // namespace aotc::detail
