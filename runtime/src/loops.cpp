#include "loops.hpp"

#include <algorithm>
#include <cstdlib>

namespace aotc::detail {
namespace {

constexpr int64_t kMostSteps = int64_t(1) << 30;  // in one launch

// std::stable_sort may allocate, and a launch must not.
template <class Key> void sort_loops(Loops& all, Key key) {
  for (int i = 1; i < all.depth; ++i)
    for (int j = i; j > 0 && key(all.loops[j]) < key(all.loops[j - 1]); --j) std::swap(all.loops[j], all.loops[j - 1]);
}

}  // namespace

Loops::Loops(Dims shape) : depth(int(shape.size())) {
  for (size_t d = 0; d < shape.size(); ++d) loops[d].size = shape[shape.size() - 1 - d];
}

void Loops::add(const Layout& layout, int rank) {
  for (int loop = 0; loop < depth; ++loop) {
    const int dim = rank - 1 - loop;
    loops[loop].strides[operand_count] = dim >= 0 && layout.shape[dim] != 1 ? layout.strides[dim] : 0;
  }
  int64_t element_size = layout.dtype->size;
  for (int dim = rank; dim < layout.rank; ++dim) element_size *= layout.shape[dim];
  operands[operand_count++] = {layout.offset, element_size};
}

void Loops::drop_single_steps() {
  depth = int(std::remove_if(loops, loops + depth, [](const Loop& loop) { return loop.size == 1; }) - loops);
}

void Loops::simplify(size_t leader) {
  drop_single_steps();
  sort_loops(*this,
             [leader](const Loop& loop) { return loop.strides[leader] ? std::abs(loop.strides[leader]) : INT64_MAX; });
  for (int inner = 0; inner + 1 < depth;) {
    Loop &first = loops[inner], &next = loops[inner + 1];
    if (!std::equal(first.strides, first.strides + operand_count, next.strides,
                    [&](int64_t stride, int64_t outer) { return stride * first.size == outer; })) {
      ++inner;
      continue;
    }
    first.size *= next.size;
    next.size = 1;
    drop_single_steps();
  }
}

int64_t Loops::count() const {
  int64_t total = 1;
  for (int loop = 0; loop < depth; ++loop) total *= loops[loop].size;
  return total;
}

Extent Loops::extent(size_t operand) const {
  Extent bytes{operands[operand].offset, operands[operand].offset + operands[operand].element_size};
  for (int loop = 0; loop < depth; ++loop) {
    const int64_t reach = (loops[loop].size - 1) * loops[loop].strides[operand];
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

int Loops::loop_to_split(int64_t buffer_range, int64_t alignment) const {
  auto best = [&](auto score) {
    return int(
        std::max_element(loops, loops + depth, [&](const Loop& a, const Loop& b) { return score(a) < score(b); }) -
        loops);
  };
  if (depth == 0) return -1;
  if (depth > tables::kMapLoops) return best([](const Loop& loop) { return -loop.size; });
  for (size_t i = 0; i < operand_count; ++i)
    if (const Extent bytes = extent(i); ((bytes.end + 3) & -4) - (bytes.begin & -alignment) > buffer_range &&
                                        bytes.end - bytes.begin > operands[i].element_size)
      return best([i](const Loop& loop) { return (loop.size - 1) * std::abs(loop.strides[i]); });
  return count() > kMostSteps ? best([](const Loop& loop) { return loop.size; }) : -1;
}

}  // namespace aotc::detail
