// A strided window on device memory, typed at run time. Tensor<T, N> adds the static types.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "aotc/dtype.hpp"
#include "aotc/status.hpp"

namespace aotc {

namespace detail {
struct Storage;
}

// Kernels take rank 8; the rest is room for vector, matrix and array dimensions.
inline constexpr int kMaxRank = 12;

struct Layout {
  const DType* dtype = &dtypes::uint8;
  int rank = 0;
  int64_t offset = 0;  // bytes from the start of the storage
  int64_t shape[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};  // bytes

  Dims dims() const { return {shape, size_t(rank)}; }
  int64_t count() const;
  bool is_contiguous() const;
};

// Python's start:stop:step, with the same defaults, wrapping and clamping.
struct Slice {
  std::optional<int64_t> start{}, stop{};
  int64_t step = 1;
};

// Copies share the storage, which lives until the last view and the device are done with it.
// Negative dimensions and indices count from the end.
class View {
 public:
  View() = default;
  View(std::shared_ptr<detail::Storage> storage, const Layout& layout)
      : storage_(std::move(storage)), layout_(layout) {}

  const Layout& layout() const { return layout_; }
  detail::Storage* storage() const { return storage_.get(); }

  Result<View> slice(int dim, Slice range) const;
  Result<View> select(int dim, int64_t index) const;
  Result<View> unsqueeze(int dim) const;
  Result<View> transpose(int a, int b) const;
  Result<View> permute(Dims order) const;
  Result<View> expand(Dims shape) const;   // -1 keeps a size
  Result<View> reshape(Dims shape) const;  // one size may be -1; refused where it needs a copy
  // Strides and offset are in elements; the offset counts from the start of the storage.
  Result<View> as_strided(Dims shape, Dims strides, int64_t offset) const;
  // The last dimension becomes one struct. It holds the struct's scalars, or its bytes as uint8.
  Result<View> as_struct(const DType& dtype) const;
  Result<View> field(std::string_view name) const;
  // Any layout inside the same storage, with no check of what the bytes held.
  Result<View> reinterpret(const Layout& layout) const;

  // In elements. Refused for a view that steps by part of an element; layout() has the bytes.
  Result<std::vector<int64_t>> strides() const;
  Result<int64_t> offset() const;

  // These take effect in program order. Host memory is dense, row-major and `size` bytes long.
  Status fill(const void* element) const;
  Status copy_from(const View& source) const;
  Status write(const void* host, size_t size) const;
  Status read(void* host, size_t size) const;  // waits

  // For a view of Device::mapped(). Both start the work that uses its storage.
  Result<bool> is_ready() const;  // whether map() would return at once
  // Waits for that work and gives the first element, which the host may use until it next issues any.
  Result<void*> map() const;

 private:
  std::shared_ptr<detail::Storage> storage_;
  Layout layout_;
};

}  // namespace aotc
