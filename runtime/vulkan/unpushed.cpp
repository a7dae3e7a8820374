#include "unpushed.hpp"

#include "checked.hpp"

namespace aotc::vulkan {

// The code is aotc's own and has passed its checksum. Its block is plain words, which both kinds lay out alike.
Unpushed::Unpushed(const tables::Program& original)
    : program(original), bindings_(original.bindings.begin(), original.bindings.end()) {
  enum : uint32_t { kTypePointer = 32, kVariable = 59, kDecorate = 71 };
  enum : uint32_t { kUniform = 2, kPushConstant = 9, kBinding = 33, kDescriptorSet = 34 };
  constexpr size_t kHeaderWords = 5;
  const auto* words = static_cast<const uint32_t*>(original.code);
  code_.assign(words, words + original.code_size / 4);
  size_t a_decoration = 0;
  uint32_t variable = 0;
  for (size_t at = kHeaderWords; at < code_.size(); at += code_[at] >> 16) {
    const uint32_t op = code_[at] & 0xffff;
    if (op == kDecorate) a_decoration = at;
    if (op == kTypePointer && code_[at + 2] == kPushConstant) code_[at + 2] = kUniform;
    if (op != kVariable || code_[at + 3] != kPushConstant) continue;
    code_[at + 3] = kUniform;
    variable = code_[at + 2];
  }
  constexpr uint32_t kDecoration = 4 << 16 | kDecorate;
  if (variable)
    code_.insert(code_.begin() + ptrdiff_t(a_decoration), {kDecoration, variable, kDescriptorSet, 0, kDecoration,
                                                           variable, kBinding, uint32_t(bindings_.size())});
  bindings_.push_back({tables::Descriptor::parameters, 0, {}, 0, uint32_t(detail::round_up(original.pushed_size, 16))});
  program.code = code_.data();
  program.code_size = 4 * code_.size();
  program.pushed_size = 0;
  program.bindings = bindings_;
}

}  // namespace aotc::vulkan
