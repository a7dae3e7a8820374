// Tensors that the host reads and writes in place.
#include <cstring>

#include "device_state.hpp"
#include "message.hpp"
#include "script.hpp"

namespace aotc {

using namespace detail;

namespace {

Status check_mapped(const Storage* storage) {
  if (!storage) return empty_handle("tensor");
  if (storage->is_mapped) return {};
  return {Code::invalid_argument, "the tensor is not mapped; make it with Device's mapped()"};
}

}  // namespace

Result<View> Device::allocate_mapped(const DType& dtype, Dims shape) const {
  if (!state_) return empty_handle("device");
  AOTC_ASSIGN(view, detail::allocate(state_, dtype, shape, Placement::staging));
  Storage& storage = *view.storage();
  storage.is_mapped = true;
  std::memset(storage.memory->host, 0, size_t(storage.size));
  return view;
}

Result<bool> View::is_ready() const {
  AOTC_TRY(check_mapped(storage()));
  AOTC_LOCK(*storage_->device);
  const Memory& memory = *storage_->memory;
  if (memory.app_uses) return false;
  return storage_->device->wait(memory.last_use, 0);
}

Result<void*> View::map() const {
  AOTC_TRY(check_mapped(storage()));
  AOTC_LOCK(*storage_->device);
  const Memory& memory = *storage_->memory;
  if (memory.app_uses)
    return Status(Code::invalid_argument,
                  "map: the app's command buffer uses the tensor; drop that recording after its fence first");
  if (const Script* script = storage_->device->backend->script(); script && script->uses(memory))
    return storage_->device->check_not_recording("map a tensor that the graph uses");
  AOTC_TRY(storage_->device->wait(memory.last_use, UINT64_MAX).status());
  return static_cast<void*>(memory.host + layout_.offset);
}

}  // namespace aotc
