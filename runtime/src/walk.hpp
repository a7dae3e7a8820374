// How the threads of a map kernel share out its loops.
#pragma once

#include "aotc/module.hpp"
#include "loops.hpp"

namespace aotc::detail {

// A thread has one place in the first three loops, and takes `steps` consecutive turns of the last, so it divides
// only once. The last turn of that loop may be incomplete: the kernel stops at the count of elements.
struct Walk {
  Walk(const tables::Variant& variant, Arguments arguments, const Loops& piece, bool may_pack);

  Loops::Loop loops[tables::kMapLoops];
  int64_t steps = 1;
  int64_t threads = 0;
  bool packs_words = false;

 private:
  void arrange(const Loops& piece, int stepped);
  void split_last(int64_t inner_size, int into, size_t operands);
  bool try_packing(const tables::Variant& variant, const Loops& piece);
};

}  // namespace aotc::detail
