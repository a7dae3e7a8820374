#include "walk.hpp"

#include <algorithm>
#include <cstdlib>

#include "checked.hpp"
#include "forms.hpp"

namespace aotc::detail {
namespace {

constexpr int kLastLoop = tables::kMapLoops - 1;

// Steps are taken only while this many threads are left.
struct Budget {
  int64_t threads, most_steps;
};
// They share the cost of a thread and of its divisions, which is not worth leaving part of a large GPU idle.
constexpr Budget kPlain = {1 << 18, 8};
// Without them, most of each cache line of a transposed operand is fetched for nothing.
constexpr Budget kTiled = {1 << 16, 32};
// And contending for a gradient costs more than idle cores do.
constexpr Budget kSummed = {2048, INT64_MAX};

// The longest loop in which a gradient stands still, so that a thread can sum it in registers; or -1.
int summed_loop(const tables::Variant& variant, Arguments arguments, const Loops& piece) {
  int found = -1;
  int64_t most_repeats = 1;
  for (size_t i = 0, operand = 0; i < arguments.size(); operand += is_mapped(variant.arguments[i++])) {
    if (!is_mapped_sum(variant.arguments[i]) || !arguments[i]) continue;
    int longest = -1;
    int64_t repeats = 1;
    for (int loop = 0; loop < piece.depth; ++loop) {
      if (piece.loops[loop].strides[operand] != 0) continue;
      repeats *= piece.loops[loop].size;
      if (longest < 0 || piece.loops[loop].size >= piece.loops[longest].size) longest = loop;
    }
    if (repeats <= most_repeats) continue;
    most_repeats = repeats;
    found = longest;
  }
  return found;
}

// The loop along which a transposed operand is densest, so that a thread's steps use up the cache lines that it
// fetches; or -1.
int tiled_loop(const Loops& piece) {
  for (size_t operand = 0; operand < piece.operand_count; ++operand) {
    auto distance = [operand](const Loops::Loop& loop) { return uint64_t(std::abs(loop.strides[operand])) - 1; };
    const auto* densest = std::min_element(piece.loops, piece.loops + piece.depth,
                                           [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
    if (densest != piece.loops && piece.loops[0].strides[operand] != 0) return int(densest - piece.loops);
  }
  return -1;
}

}  // namespace

Walk::Walk(const tables::Variant& variant, Arguments arguments, const Loops& piece, bool may_pack) {
  const int64_t count = piece.count();
  packs_words = may_pack && try_packing(variant, piece);
  if (!packs_words) {
    const int summed = count > kSummed.threads ? summed_loop(variant, arguments, piece) : -1;
    const int tiled = count > kTiled.threads ? tiled_loop(piece) : -1;
    const Budget budget = summed >= 0 ? kSummed : tiled >= 0 ? kTiled : kPlain;
    steps = std::clamp(count / budget.threads, int64_t(1), std::min(budget.most_steps, variant.steps_per_thread));
    arrange(piece, steps > 1 && summed >= 0 ? summed : steps > 1 && tiled >= 0 ? tiled : piece.depth - 1);
    // Neighbouring threads should take neighbouring elements, however short the inner loops are.
    if (const int64_t inner = count / loops[kLastLoop].size; steps > 1 && piece.depth <= kLastLoop)
      split_last(std::min(ceil_div(variant.workgroup[0], inner), ceil_div(loops[kLastLoop].size, steps)),
                 piece.depth - 1, piece.operand_count);
    steps = std::min(steps, loops[kLastLoop].size);
  }
  threads = loops[0].size * loops[1].size * loops[2].size * ceil_div(loops[kLastLoop].size, steps);
}

// Puts one loop last, after the others in their order and then single turns.
void Walk::arrange(const Loops& piece, int stepped) {
  for (int place = 0; place <= kLastLoop; ++place) {
    const int from = place == kLastLoop ? stepped : place + (place >= stepped);
    const bool exists = from >= 0 && from < piece.depth;
    loops[place].size = exists ? piece.loops[from].size : 1;
    for (size_t i = 0; i < piece.operand_count; ++i)
      loops[place].strides[i] = exists ? piece.loops[from].strides[i] : 0;
  }
}

void Walk::split_last(int64_t inner_size, int into, size_t operands) {
  Loops::Loop& last = loops[kLastLoop];
  loops[into].size = inner_size;
  last.size = ceil_div(last.size, inner_size);
  for (size_t i = 0; i < operands; ++i) {
    loops[into].strides[i] = last.strides[i];
    last.strides[i] *= inner_size;
  }
}

// A thread's steps must fill one word of each narrow output, from its first byte. Only the very last may fall short.
bool Walk::try_packing(const tables::Variant& variant, const Loops& piece) {
  const int64_t size = packed_size(variant);
  if (!size || piece.depth == 0 || piece.depth > kLastLoop || (piece.depth > 1 && piece.loops[0].size * size % 4))
    return false;
  size_t operand = 0;
  for (const tables::Argument& argument : variant.arguments) {
    if (is_narrow_output(argument)) {
      int64_t misaligned = piece.operands[operand].offset;
      for (int loop = 1; loop < piece.depth; ++loop) misaligned |= piece.loops[loop].strides[operand];
      if (misaligned % 4 || piece.loops[0].strides[operand] != size) return false;
    }
    operand += is_mapped(argument);
  }
  steps = 4 / size;
  arrange(piece, piece.depth == 1 ? 0 : kLastLoop);
  if (piece.depth == 1) return true;
  // The words of a row become the innermost loop, and the parts of a word the last.
  loops[kLastLoop].size = steps;
  loops[0].size /= steps;
  for (size_t i = 0; i < piece.operand_count; ++i) {
    loops[kLastLoop].strides[i] = loops[0].strides[i];
    loops[0].strides[i] *= steps;
  }
  return true;
}

}  // namespace aotc::detail
