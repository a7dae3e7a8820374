// A texture tensor's texels hold raw bits in an unsigned format, so one format serves each element
// size. The lanes past the end of the packed dimension are always zero.
#include <algorithm>

#include "checked.hpp"
#include "message.hpp"
#include "texels.hpp"

namespace aotc {

using namespace detail;

namespace {

constexpr int kLanes = 4;
constexpr int64_t kMaxSide = 65535;  // two sides share one parameter word
constexpr int64_t kOrigin[3] = {};

// Calls copy(elements, lanes) with matching views of a buffer tensor and of the texture's texels:
// first for the whole texels, then for the last, partly filled ones.
template <class Copy>
Status for_each_part(const TextureView& view, const View& elements, const View& texels, Copy copy) {
  const AxisMap& map = view.map();
  const int packed = map.packed_dim;
  const int64_t size = map.dims[packed].size;
  Layout in_buffer = elements.layout(), in_texels = in_buffer;
  in_texels.offset = 0;
  for (int d = 0; d < map.rank; ++d)
    in_texels.strides[d] = map.dims[d].step * texels.layout().strides[2 - map.dims[d].axis];
  in_texels.strides[map.rank] = view.dtype().size;
  in_buffer.strides[map.rank] = in_buffer.strides[packed];
  Checked math;  // overflows only for the unused stride of a dimension of size 1
  in_buffer.strides[packed] = math.multiply(in_buffer.strides[packed], kLanes);

  const int64_t parts[2][2] = {{size / kLanes, kLanes}, {1, size % kLanes}};
  for (const auto& [count, lanes] : parts) {
    for (Layout* layout : {&in_buffer, &in_texels}) {
      layout->rank = map.rank + 1;
      layout->shape[packed] = count;
      layout->shape[map.rank] = lanes;
    }
    AOTC_ASSIGN(buffer_part, elements.reinterpret(in_buffer));
    AOTC_ASSIGN(texel_part, texels.reinterpret(in_texels));
    AOTC_TRY(copy(buffer_part, texel_part));
    for (Layout* layout : {&in_buffer, &in_texels}) layout->offset += count * layout->strides[packed];
  }
  return {};
}

}  // namespace

Result<TextureView> Device::allocate_texture_view(const DType& dtype, Dims shape, int packed_dim) const {
  if (!state_) return empty_handle("device");
  if (dtype.scalar == Scalar::none || dtype.size > 4)
    return fail(Code::wrong_type, {"a texture tensor holds scalars of up to 32 bits, got ", describe(dtype)});
  if (shape.empty() || shape.size() > kMaxTextureTensorRank)
    return fail(Code::wrong_shape, {"a texture tensor has rank 1 to 4, got shape ", shape});
  AOTC_TRY(dense_layout(dtype, shape).status());
  AxisMap map;
  map.rank = int(shape.size());
  AOTC_ASSIGN(packed, wrap_dimension("packed_dim", packed_dim, map.rank));
  map.packed_dim = packed;

  // The last three dimensions run along x, y and z. A fourth is stacked on the shortest of them.
  int64_t sides[3] = {1, 1, 1};
  for (int d = map.rank - 1; d >= 0; --d) {
    const int from_end = map.rank - 1 - d;
    const int axis = from_end < 3 ? from_end : int(std::min_element(sides, sides + 3) - sides);
    const int64_t size = shape[size_t(d)];
    map.dims[d] = {size, axis, sides[axis]};
    sides[axis] *= std::max<int64_t>(d == packed ? ceil_div(size, kLanes) : size, 1);
  }
  const int64_t texels[3] = {sides[2], sides[1], sides[0]};
  if (const int64_t most = std::min(state_->limits.texture_3d, kMaxSide); *std::max_element(sides, sides + 3) > most)
    return fail(Code::unsupported,
                {"a texture tensor of shape ", shape, " needs ", Dims(texels), " texels, but texture_3d on ", name(),
                 " allows ", most, " a side; pack its longest dimension, or use a tensor"});
  const Format format = dtype.size == 4 ? Format::rgba32ui : dtype.size == 2 ? Format::rgba16ui : Format::rgba8ui;
  AOTC_ASSIGN(texture, allocate_texture(texels, format));
  return TextureView(texture, dtype, map);
}

Layout TextureView::dense_layout() const {
  int64_t shape[kMaxTextureTensorRank];
  for (int d = 0; d < map_.rank; ++d) shape[d] = map_.dims[d].size;
  return *detail::dense_layout(*dtype_, {shape, size_t(map_.rank)});
}

Result<TextureView> TextureView::permute(Dims order) const {
  int from[kMaxTextureTensorRank];
  AOTC_TRY(wrap_permutation(order, map_.rank, from));
  AxisMap map = map_;
  for (int d = 0; d < map.rank; ++d) {
    map.dims[d] = map_.dims[from[d]];
    if (from[d] == map_.packed_dim) map.packed_dim = d;
  }
  return TextureView(texture_, *dtype_, map);
}

Result<TextureView> TextureView::transpose(int a, int b) const {
  AOTC_ASSIGN(first, wrap_dimension("transpose", a, map_.rank));
  AOTC_ASSIGN(second, wrap_dimension("transpose", b, map_.rank));
  int64_t order[kMaxTextureTensorRank] = {0, 1, 2, 3};
  std::swap(order[first], order[second]);
  return permute({order, size_t(map_.rank)});
}

Status TextureView::copy_from(const View& source) const {
  AOTC_TRY(check_copy(source.storage(), source.layout(), texture_.storage(), dense_layout()));
  AOTC_ASSIGN(texels, allocate_texels(texture_, texture_.dims(), Placement::device));
  const uint32_t zero = 0;
  if (map_.dims[map_.packed_dim].size % kLanes != 0) AOTC_TRY(texels.fill(&zero));
  AOTC_TRY(for_each_part(*this, source, texels,
                         [](const View& elements, const View& lanes) { return lanes.copy_from(elements); }));
  return texture_.copy_from(texels, kOrigin);
}

Status TextureView::copy_to(const View& target) const {
  AOTC_TRY(check_copy(texture_.storage(), dense_layout(), target.storage(), target.layout()));
  if (self_overlap(target.layout()) != Overlap::no)
    return fail(Code::overlap, {"copy: the target overlaps itself, so the result is not defined"});
  AOTC_ASSIGN(texels, allocate_texels(texture_, texture_.dims(), Placement::device));
  AOTC_TRY(texture_.copy_to(texels, kOrigin));
  return for_each_part(*this, target, texels,
                       [](const View& elements, const View& lanes) { return elements.copy_from(lanes); });
}

Result<View> TextureView::to_view() const {
  if (!texture_.storage()) return empty_handle("texture tensor");
  AOTC_ASSIGN(view, allocate(texture_.storage()->device, *dtype_, dense_layout().dims(), Placement::device));
  AOTC_TRY(copy_to(view));
  return view;
}

Status TextureView::write(const void* host, size_t size) const {
  if (!texture_.storage()) return empty_handle("texture tensor");
  AOTC_ASSIGN(staged, stage(texture_.storage()->device, *dtype_, dense_layout().dims(), host, size));
  return from_host(*texture_.storage(), [&] { return copy_from(staged); });
}

Status TextureView::read(void* host, size_t size) const {
  if (texture_.storage()) AOTC_TRY(texture_.storage()->device->check_not_recording("read a texture tensor"));
  AOTC_ASSIGN(view, to_view());
  return view.read(host, size);
}

}  // namespace aotc
