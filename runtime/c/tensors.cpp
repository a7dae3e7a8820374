// Tensors, textures and texture tensors for C.
#include "handles.hpp"

using namespace aotc;
using namespace aotc::c;

namespace {

Status check_host(const void* host, size_t size) { return host || !size ? Status() : null("host memory"); }

Dims offset_in(const aotc_texture* texture, const int64_t* offset) {
  static constexpr int64_t kOrigin[3] = {};
  return {offset ? offset : kOrigin, value_of(texture).dims().size()};
}

Dims region_in(const aotc_texture* texture, const int64_t* region) {
  const Dims whole = value_of(texture).dims();
  return region ? Dims(region, whole.size()) : whole;
}

}  // namespace

aotc_code aotc_tensor_empty(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                            aotc_tensor** tensor) {
  return give(tensor, dtype, shape, rank,
              [&](const DType& type, Dims dims) { return value_of(device).allocate(type, dims, false); });
}

aotc_code aotc_tensor_zeros(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                            aotc_tensor** tensor) {
  return give(tensor, dtype, shape, rank,
              [&](const DType& type, Dims dims) { return value_of(device).allocate(type, dims, true); });
}

aotc_code aotc_tensor_mapped(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape, size_t rank,
                             aotc_tensor** tensor) {
  return give(tensor, dtype, shape, rank,
              [&](const DType& type, Dims dims) { return value_of(device).allocate_mapped(type, dims); });
}

aotc_code aotc_tensor_borrow(const aotc_device* device, uint64_t address, const aotc_dtype* dtype, const int64_t* shape,
                             size_t rank, aotc_tensor** tensor) {
  return give(tensor, dtype, shape, rank,
              [&](const DType& type, Dims dims) { return value_of(device).borrow({address, nullptr}, type, dims); });
}

void aotc_tensor_drop(aotc_tensor* tensor) { delete tensor; }

size_t aotc_tensor_rank(const aotc_tensor* tensor) { return size_t(value_of(tensor).layout().rank); }
const int64_t* aotc_tensor_shape(const aotc_tensor* tensor) { return value_of(tensor).layout().shape; }
const int64_t* aotc_tensor_byte_strides(const aotc_tensor* tensor) { return value_of(tensor).layout().strides; }
uint64_t aotc_tensor_address(const aotc_tensor* tensor) { return device_address(value_of(tensor)); }

aotc_code aotc_tensor_slice(const aotc_tensor* tensor, int32_t dim, int64_t start, int64_t stop, int64_t step,
                            aotc_tensor** view) {
  return give(view, [&] { return value_of(tensor).slice(dim, {start, stop, step}); });
}

aotc_code aotc_tensor_select(const aotc_tensor* tensor, int32_t dim, int64_t index, aotc_tensor** view) {
  return give(view, [&] { return value_of(tensor).select(dim, index); });
}

aotc_code aotc_tensor_unsqueeze(const aotc_tensor* tensor, int32_t dim, aotc_tensor** view) {
  return give(view, [&] { return value_of(tensor).unsqueeze(dim); });
}

aotc_code aotc_tensor_transpose(const aotc_tensor* tensor, int32_t a, int32_t b, aotc_tensor** view) {
  return give(view, [&] { return value_of(tensor).transpose(a, b); });
}

aotc_code aotc_tensor_permute(const aotc_tensor* tensor, const int64_t* order, size_t rank, aotc_tensor** view) {
  return give(view, order, rank, [&](Dims dims) { return value_of(tensor).permute(dims); });
}

aotc_code aotc_tensor_expand(const aotc_tensor* tensor, const int64_t* shape, size_t rank, aotc_tensor** view) {
  return give(view, shape, rank, [&](Dims dims) { return value_of(tensor).expand(dims); });
}

aotc_code aotc_tensor_reshape(const aotc_tensor* tensor, const int64_t* shape, size_t rank, aotc_tensor** view) {
  return give(view, shape, rank, [&](Dims dims) { return value_of(tensor).reshape(dims); });
}

aotc_code aotc_tensor_as_strided(const aotc_tensor* tensor, const int64_t* shape, const int64_t* strides, size_t rank,
                                 int64_t offset, aotc_tensor** view) {
  return give(view, shape, rank,
              [&](Dims dims) { return value_of(tensor).as_strided(dims, {strides, strides ? rank : 0}, offset); });
}

aotc_code aotc_tensor_as_struct(const aotc_tensor* tensor, const aotc_dtype* dtype, aotc_tensor** view) {
  return give(view, [&] { return dtype ? value_of(tensor).as_struct(*dtype_at(dtype)) : null("dtype"); });
}

aotc_code aotc_tensor_field(const aotc_tensor* tensor, const char* name, aotc_tensor** view) {
  return give(view, [&] { return name ? value_of(tensor).field(name) : null("name"); });
}

aotc_code aotc_tensor_write(const aotc_tensor* tensor, const void* host, size_t size) {
  const Status given = check_host(host, size);
  return report(given.ok() ? value_of(tensor).write(host, size) : given);
}

aotc_code aotc_tensor_read(const aotc_tensor* tensor, void* host, size_t size) {
  const Status given = check_host(host, size);
  return report(given.ok() ? value_of(tensor).read(host, size) : given);
}

aotc_code aotc_tensor_fill(const aotc_tensor* tensor, const void* element, size_t size) {
  const DType& dtype = *value_of(tensor).layout().dtype;
  if (tensor && size != size_t(dtype.size))
    return report(
        fail(Code::wrong_type, {"fill: expected ", dtype.size, " bytes of ", describe(dtype), ", got ", size}));
  return report(element ? value_of(tensor).fill(element) : null("element"));
}

aotc_code aotc_tensor_copy_from(const aotc_tensor* tensor, const aotc_tensor* source) {
  return report(value_of(tensor).copy_from(value_of(source)));
}
aotc_code aotc_tensor_is_ready(const aotc_tensor* tensor, bool* is_ready) {
  return give_value(is_ready, value_of(tensor).is_ready());
}
aotc_code aotc_tensor_map(const aotc_tensor* tensor, void** first) { return give_value(first, value_of(tensor).map()); }

aotc_code aotc_texture_zeros(const aotc_device* device, const char* format, const int64_t* shape, size_t rank,
                             aotc_texture** texture) {
  return give(texture, shape, rank, [&](Dims dims) -> Result<AnyTexture> {
    AOTC_ASSIGN(named, format_named(format ? format : "NULL"));
    return value_of(device).allocate_texture(dims, named);
  });
}

void aotc_texture_drop(aotc_texture* texture) { delete texture; }

aotc_code aotc_texture_write(const aotc_texture* texture, const int64_t* offset, const int64_t* region,
                             const void* host, size_t size) {
  const AnyTexture& image = value_of(texture);
  const Status given = check_host(host, size);
  return report(given.ok() ? image.write(offset_in(texture, offset), region_in(texture, region),
                                         channel_dtype(image.format()), host, size)
                           : given);
}

aotc_code aotc_texture_read(const aotc_texture* texture, const int64_t* offset, const int64_t* region, void* host,
                            size_t size) {
  const AnyTexture& image = value_of(texture);
  const Status given = check_host(host, size);
  return report(given.ok() ? image.read(offset_in(texture, offset), region_in(texture, region),
                                        channel_dtype(image.format()), host, size)
                           : given);
}

aotc_code aotc_texture_copy_from(const aotc_texture* texture, const int64_t* offset, const aotc_tensor* source) {
  return report(value_of(texture).copy_from(value_of(source), offset_in(texture, offset)));
}

aotc_code aotc_texture_copy_to(const aotc_texture* texture, const int64_t* offset, const aotc_tensor* target) {
  return report(value_of(texture).copy_to(value_of(target), offset_in(texture, offset)));
}

aotc_code aotc_texture_tensor_zeros(const aotc_device* device, const aotc_dtype* dtype, const int64_t* shape,
                                    size_t rank, int32_t packed_dim, aotc_texture_tensor** tensor) {
  return give(tensor, dtype, shape, rank, [&](const DType& type, Dims dims) {
    return value_of(device).allocate_texture_view(type, dims, packed_dim);
  });
}

void aotc_texture_tensor_drop(aotc_texture_tensor* tensor) { delete tensor; }

aotc_code aotc_texture_tensor_permute(const aotc_texture_tensor* tensor, const int64_t* order, size_t rank,
                                      aotc_texture_tensor** view) {
  return give(view, order, rank,
              [&](Dims dims) { return tensor ? tensor->value.permute(dims) : null("texture tensor"); });
}

aotc_code aotc_texture_tensor_copy_from(const aotc_texture_tensor* tensor, const aotc_tensor* source) {
  return report(value_of(tensor).copy_from(value_of(source)));
}
aotc_code aotc_texture_tensor_copy_to(const aotc_texture_tensor* tensor, const aotc_tensor* target) {
  return report(value_of(tensor).copy_to(value_of(target)));
}
