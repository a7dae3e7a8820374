// Checks what another library says of its tensor. It needs no Python, so that the fuzzer can reach it.
#pragma once

#include <algorithm>

#include "checked.hpp"
#include "dlpack_abi.hpp"
#include "layout.hpp"
#include "message.hpp"

namespace aotc::python::dlpack {

inline constexpr uint64_t kAddressBits = UINT64_MAX >> 8;  // on Arm the top byte may be a tag

inline TypeCode type_code(const DType& scalar) {
  switch (scalar.name[0]) {
    case 'b': return boolean;
    case 'i': return signed_integer;
    case 'u': return unsigned_integer;
    default: return floating;
  }
}

// Its offset counts from `data`, and all that it reaches has an address.
inline Result<Layout> layout_of(const Tensor& tensor) {
  using namespace detail;
  const auto* found = std::find_if(std::begin(dtypes::scalars), std::end(dtypes::scalars), [&](const DType* each) {
    return type_code(*each) == tensor.type_code && each->size * 8 == tensor.bits && tensor.lanes == 1;
  });
  if (found == std::end(dtypes::scalars))
    return fail(Code::wrong_type,
                {"from_dlpack: a tensor cannot hold DLPack's type ", tensor.type_code, " of ", tensor.bits,
                 " bits and ", tensor.lanes, " lanes; use bool, integers, or IEEE floats of 16 to 64 bits"});
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    return fail(Code::wrong_shape, {"from_dlpack: a tensor has at most ", kMaxRank, " dimensions, got ", tensor.rank});
  if (tensor.rank && !tensor.shape) return fail(Code::invalid_argument, {"from_dlpack: the shape is null"});
  AOTC_ASSIGN(layout, dense_layout(**found, {tensor.shape, size_t(tensor.rank)}));
  if (layout.count() == 0) return layout;
  if (!tensor.data) return fail(Code::invalid_argument, {"from_dlpack: the address is null"});

  Checked math;
  Checked unused;  // the stride of a size of 1 may be anything
  for (int d = 0; tensor.strides && d < tensor.rank; ++d)
    layout.strides[d] = (layout.shape[d] == 1 ? unused : math).multiply(tensor.strides[d], layout.dtype->size);
  const auto address = int64_t(reinterpret_cast<uintptr_t>(tensor.data) & kAddressBits);
  layout.offset = math.add(address, int64_t(tensor.byte_offset));
  if (math.overflowed() || tensor.byte_offset > kAddressBits || !check_layout(layout, int64_t(kAddressBits)).ok())
    return fail(Code::out_of_bounds, {"from_dlpack: the strides and offset reach outside the address space"});
  layout.offset -= address;
  return layout;
}

}  // namespace aotc::python::dlpack
