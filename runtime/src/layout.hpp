// Arithmetic on layouts, shared by views, copies and launches.
#pragma once

#include "aotc/view.hpp"

namespace aotc::detail {

// The bytes [begin, end) that a view reaches. Empty for a view with no elements.
struct Extent {
  int64_t begin, end;

  bool intersects(Extent other) const { return begin < other.end && other.begin < end; }
};

// For a layout that has passed check_layout, so nothing here can overflow.
inline Extent extent_of(const Layout& layout) {
  Extent extent{layout.offset, layout.offset + layout.dtype->size};
  for (int d = 0; d < layout.rank; ++d) {
    if (layout.shape[d] == 0) return {};
    const int64_t reach = (layout.shape[d] - 1) * layout.strides[d];
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

// No storage is larger, so the extents of two views can be added.
inline constexpr int64_t kMostBytes = int64_t(1) << 62;

inline int64_t byte_count(const Layout& layout) { return layout.count() * layout.dtype->size; }

Status check_layout(const Layout& layout, int64_t storage_size);
Result<Layout> dense_layout(const DType& dtype, Dims shape);
Result<int> wrap_dimension(const char* operation, int64_t dim, int rank);
// Wraps `order` into `wrapped`, refusing anything but a permutation.
Status wrap_permutation(Dims order, int rank, int* wrapped);
std::string describe(const Layout& layout);

// `unknown`: the search was cut short, which callers treat as an overlap.
enum class Overlap { no, yes, unknown };

Overlap overlap(const Layout& a, const Layout& b);  // of two views on one storage
Overlap self_overlap(const Layout& layout);
// Whether both give the same bytes for every index.
bool same_elements(const Layout& a, const Layout& b);

}  // namespace aotc::detail
