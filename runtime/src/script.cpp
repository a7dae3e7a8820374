#include "script.hpp"

#include <algorithm>
#include <cstring>

namespace aotc::detail {

void Script::add(const Command& command) {
  Step& step = steps_.emplace_back();
  step.command = command;
  if (auto* dispatch = std::get_if<Dispatch>(&step.command)) {
    step.uses.assign(dispatch->uses.begin(), dispatch->uses.end());
    step.parameters.assign(dispatch->parameters, dispatch->parameters + dispatch->pipeline->program->parameter_size);
    dispatch->uses = step.uses;
    dispatch->parameters = step.parameters.data();
  }
  for_each_use(command, [&](const Use& use) {
    const auto place = std::lower_bound(memories_.begin(), memories_.end(), use.memory, std::less<>());
    if (place != memories_.end() && *place == use.memory) return;
    memories_.insert(place, use.memory);
    ++use.memory->holders;
  });
}

void Script::append(const Script& other) {
  for (const Watch& watch : other.watches_)
    for (Patch patch : watch.patches) {
      patch.step += steps_.size();
      patches_of(watch.param).push_back(patch);
    }
  for (const Step& step : other.steps_) {
    add(step.command);
    steps_.back().varies = step.varies;
  }
  for (const auto& owner : other.owners_) keep(owner);
}

std::vector<Script::Patch>& Script::patches_of(const std::shared_ptr<ParamState>& param) {
  for (Watch& watch : watches_)
    if (watch.param == param) return watch.patches;
  return watches_.emplace_back(Watch{param, UINT64_MAX, {}}).patches;
}

void Script::keep(std::shared_ptr<const void> owner) {
  if (std::find(owners_.begin(), owners_.end(), owner) == owners_.end()) owners_.push_back(std::move(owner));
}

void Script::vary(size_t first, const Pipeline* pipeline, size_t argument, const AnyParam& param) {
  std::vector<Patch>& patches = patches_of(param.state());
  for (size_t index = first; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    const auto* dispatch = std::get_if<Dispatch>(&step.command);
    if (!dispatch || dispatch->pipeline != pipeline) continue;
    step.varies = true;
    if (const uint32_t offset = pipeline->program->offsets[argument]; offset != tables::kScattered)
      patches.push_back({index, 0, offset, uint32_t(param.size())});
    for (const tables::Move& move : pipeline->program->moves)
      if (move.argument == argument) patches.push_back({index, move.from, move.to, move.size});
  }
}

void Script::clear() {
  for (Memory* memory : memories_) backend_.release(memory);
  memories_.clear();
  steps_.clear();
  watches_.clear();
  owners_.clear();
}

void Script::refresh() {
  for (Watch& watch : watches_) {
    ParamState& param = *watch.param;
    if (watch.version == param.version) continue;
    const std::lock_guard lock(param.mutex);
    watch.version = param.version;
    for (const Patch& patch : watch.patches) {
      Step& step = steps_[patch.step];
      if (std::memcmp(&step.parameters[patch.to], &param.bytes[patch.from], patch.size) == 0) continue;
      std::memcpy(&step.parameters[patch.to], &param.bytes[patch.from], patch.size);
      ++step.changes;
    }
  }
}

}  // namespace aotc::detail
