// What the C handles are, and how results cross to C.
#pragma once

#include "aotc/aotc.h"
#include "aotc/aotc.hpp"
#include "message.hpp"

struct aotc_device {
  aotc_device(aotc::Device device = {}) : value(std::move(device)), name(value.name()) {}
  aotc::Device value;
  std::string name;
};
// A launch takes a pointer to one of these three for a pointer to its value.
struct aotc_tensor {
  aotc::View value;
};
struct aotc_texture {
  aotc::AnyTexture value;
};
struct aotc_texture_tensor {
  aotc::TextureView value;
};
struct aotc_graph {
  aotc::Graph value;
};

namespace aotc::c {

using namespace detail;

// Keeps the message of a failure for aotc_message().
aotc_code report(const Status& status);
Status null(const char* what);

// A null handle is an empty one, which the runtime refuses by name.
template <class Handle> const auto& value_of(const Handle* handle) {
  static const Handle* const empty = new Handle();
  return (handle ? handle : empty)->value;
}

inline const DType* dtype_at(const aotc_dtype* dtype) { return reinterpret_cast<const DType*>(dtype); }

// Sets `out` to a new handle of what `make` gives, or to null.
template <class Handle, class Make> aotc_code give(Handle** out, Make make) {
  if (!out) return report(null("place for the result"));
  *out = nullptr;
  auto result = make();
  if (result) *out = new Handle{*std::move(result)};
  return report(result.status());
}

template <class T, class Given> aotc_code give_value(T* out, const Result<Given>& result) {
  if (!out) return report(null("place for the result"));
  *out = *result;
  return report(result.status());
}

// The same for a call that takes a list of numbers, and perhaps a dtype.
template <class Handle, class Make> aotc_code give(Handle** out, const int64_t* numbers, size_t count, Make make) {
  return give(out, [&]() -> decltype(make(Dims())) {
    if (count && !numbers) return null("shape");
    return make(Dims(numbers, count));
  });
}
template <class Handle, class Make>
aotc_code give(Handle** out, const aotc_dtype* dtype, const int64_t* shape, size_t rank, Make make) {
  return give(out, shape, rank, [&](Dims dims) -> decltype(make(dtypes::uint8, dims)) {
    if (!dtype) return null("dtype");
    return make(*dtype_at(dtype), dims);
  });
}

Result<DeviceOptions> to_options(const aotc_options* given);

}  // namespace aotc::c
