// Several views of one shape, walked together as the fewest nested loops.
#pragma once

#include "aotc/tables.hpp"
#include "layout.hpp"

namespace aotc::detail {

struct Loops {
  // Loop 0 is the innermost.
  struct Loop {
    int64_t size;
    int64_t strides[tables::kMaxMapped];  // bytes, by operand
  };
  struct Operand {
    int64_t offset, element_size;  // bytes
  };

  int depth = 0;
  size_t operand_count = 0;
  Loop loops[kMaxRank + 1];
  Operand operands[tables::kMaxMapped];

  // Starts with no operand.
  explicit Loops(Dims shape);
  // Broadcasts the first `rank` dimensions of the layout, which must fit; the rest make up an element.
  void add(const Layout& layout, int rank);
  void add_absent() { add(Layout(), 0); }

  // Drops single steps, orders the loops as `leader` lies in memory, and joins those that every operand walks evenly.
  void simplify(size_t leader);

  int64_t count() const;
  Extent extent(size_t operand) const;
  // The loop to halve because this is too deep, long or wide for one launch; -1 if it fits.
  int loop_to_split(int64_t buffer_range, int64_t alignment) const;

  // Calls `run` on pieces that fit. Each has `depth` of at most kMapLoops.
  template <class Run> Status in_pieces(int64_t buffer_range, int64_t alignment, Run& run) {
    const int split = loop_to_split(buffer_range, alignment);
    if (split < 0) return run(*this);
    const Loop& loop = loops[split];
    for (bool second : {false, true}) {
      Loops half = *this;
      half.loops[split].size = second ? loop.size - loop.size / 2 : loop.size / 2;
      for (size_t i = 0; second && i < operand_count; ++i) half.operands[i].offset += loop.size / 2 * loop.strides[i];
      half.drop_single_steps();
      if (Status status = half.in_pieces(buffer_range, alignment, run); !status.ok()) return status;
    }
    return {};
  }

  void drop_single_steps();
};

}  // namespace aotc::detail
