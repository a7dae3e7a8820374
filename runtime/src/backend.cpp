#include "backend.hpp"

#include <algorithm>

#include "message.hpp"
#include "script.hpp"

namespace aotc::detail {

namespace {

// For a transfer of an image, whose changes of layout already order it against all other uses.
constexpr Extent kNoBytes = {0, 0};

Status check_app_memory(const Command& command, bool runs_now) {
  Status status;
  for_each_use(command, [&](const Use& use) {
    const Memory::Refusals& missing = use.memory->missing_usage;
    const char* flag = std::holds_alternative<Dispatch>(command)
                           ? (use.written ? missing.kernel_write : missing.kernel_read)
                           : (use.written ? missing.copy_to : missing.copy_from);
    if (flag) status = fail(Code::invalid_argument, {"this needs ", flag, ", which the app's buffer or image lacks"});
    if (status.ok() && runs_now) status = check_acquired(*use.memory);
  });
  return status;
}

}  // namespace

Status check_acquired(const Memory& memory) {
  if (!memory.is_with_app) return {};
  return {Code::invalid_argument, "the app's image is used outside aotc::vulkan::acquire() and release()"};
}

Status Backend::issue(const Command& command) {
  Script* const recording = script();
  if (has_app_memory_) AOTC_TRY(check_app_memory(command, !recording));
  if (!recording) return run(command);
  recording->add(command);
  return {};
}

Status Backend::fill(Memory& target, Extent words, uint32_t pattern) {
  return issue(Transfer{Transfer::Kind::fill, {}, {&target, words, true}, pattern});
}

Status Backend::copy(Memory& source, Extent bytes, Memory& target, int64_t target_offset) {
  const Extent written = {target_offset, target_offset + bytes.end - bytes.begin};
  return issue(Transfer{Transfer::Kind::copy, {&source, bytes, false}, {&target, written, true}});
}

Status Backend::copy_to_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) {
  return issue(Transfer{Transfer::Kind::to_image, {&buffer, bytes, false}, {&image, kNoBytes, true}, 0, box});
}

Status Backend::copy_from_image(Memory& buffer, Extent bytes, Memory& image, const Box& box) {
  return issue(Transfer{Transfer::Kind::from_image, {&image, kNoBytes, false}, {&buffer, bytes, true}, 0, box});
}

bool Backend::stop_recording(Script& script) {
  const auto found = std::find(scripts_.begin(), scripts_.end(), &script);
  if (found == scripts_.end()) return false;
  scripts_.erase(found);
  return true;
}

Script* Backend::script_of_thread() const {
  for (Script* script : scripts_)
    if (script->thread == std::this_thread::get_id()) return script;
  return nullptr;
}

}  // namespace aotc::detail
