// On SPIR-V, a kernel is made into up to three pipelines, by the value of specialisation constant 0. Each launch picks
// the fastest form that suits it. The generated entry point must assume no more than is tested for here.
#pragma once

#include <algorithm>

#include "arguments.hpp"

namespace aotc::detail {

// Form::fast is for
// - a grid or groups kernel, in one dispatch, when each tensor starts its binding and is dense along its last
// dimension;
// - a map kernel with outputs of one or two bytes, when each thread can fill a whole word of them;
// - a backward map kernel, when no mapped gradient is summed. Form::all_gradients adds that none is absent.

inline bool is_mapped(const tables::Argument& argument) { return argument.ranks == tables::Ranks::mapped; }

inline bool is_dense_when_fast(const tables::Argument& argument) {
  return argument.kind == tables::Kind::tensor && argument.ranks == tables::Ranks::fixed && argument.rank > 0;
}

inline bool is_narrow_output(const tables::Argument& argument) {
  return is_mapped(argument) && argument.access != tables::Access::read && element_size(argument) <= 2;
}

// A gradient that a backward map kernel adds to.
inline bool is_mapped_sum(const tables::Argument& argument) {
  return is_mapped(argument) && argument.access == tables::Access::atomic;
}

// The size that all narrow outputs have, or 0.
inline int64_t packed_size(const tables::Variant& variant) {
  int64_t sizes = 0;
  for (const tables::Argument& argument : variant.arguments)
    if (is_narrow_output(argument)) sizes |= element_size(argument);
  return sizes == 3 || variant.steps_per_thread < 4 ? 0 : sizes;
}

// The kernel has every form up to this one.
inline Form fastest_form(const tables::Variant& variant) {
  auto any = [&](auto test) { return std::any_of(variant.arguments.begin(), variant.arguments.end(), test); };
  if (variant.launch != tables::Launch::map) return any(is_dense_when_fast) ? Form::fast : Form::general;
  return any(is_mapped_sum) ? Form::all_gradients : packed_size(variant) ? Form::fast : Form::general;
}

}  // namespace aotc::detail
