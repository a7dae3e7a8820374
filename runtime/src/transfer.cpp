// Moving a view's elements: from and to the host, from another view, and from one value.
#include <cstring>

#include "device_state.hpp"
#include "host_runs.hpp"
#include "message.hpp"
#include "strided_copy.hpp"

namespace aotc {

using namespace detail;

Status detail::check_host_size(const Layout& layout, size_t size) {
  if (uint64_t(byte_count(layout)) == size) return {};
  return fail(Code::wrong_shape,
              {describe(layout), " is ", byte_count(layout), " bytes, but the host memory is ", size});
}

Status detail::check_writable(const Storage& storage) {
  return storage.is_read_only ? fail(Code::invalid_argument, {"the tensor is read-only, and cannot be written"})
                              : Status();
}

Status detail::check_copy(const Storage* from, const Layout& source, const Storage* to, const Layout& target) {
  if (!from || !to) return empty_handle("tensor");
  if (from->device != to->device) return fail(Code::invalid_argument, {"copy: the source is on another device"});
  if (source.dtype->id != target.dtype->id)
    return fail(Code::wrong_type,
                {"copy: expected ", aotc::describe(*target.dtype), ", got ", aotc::describe(*source.dtype)});
  if (source.dims() != target.dims())
    return fail(Code::wrong_shape, {"copy: expected shape ", target.dims(), ", got ", source.dims()});
  return check_writable(*to);
}

Result<View> detail::stage(const std::shared_ptr<DeviceState>& device, const DType& dtype, Dims shape, const void* host,
                           size_t size) {
  AOTC_ASSIGN(layout, dense_layout(dtype, shape));
  AOTC_TRY(check_host_size(layout, size));
  AOTC_ASSIGN(staged, allocate(device, dtype, shape, Placement::staging));
  if (size) std::memcpy(staged.storage()->memory->host, host, size);
  return staged;
}

namespace {

// The word that repeats to give this element, if there is one.
std::optional<uint32_t> word_pattern(const void* element, int64_t size) {
  const auto* bytes = static_cast<const unsigned char*>(element);
  unsigned char word[4];
  for (int64_t i = 0; i < 4; ++i) word[i] = bytes[i % size];
  for (int64_t i = 0; i < 4 * size; ++i)
    if (bytes[i % size] != word[i % 4]) return std::nullopt;
  uint32_t pattern;
  std::memcpy(&pattern, word, sizeof pattern);
  return pattern;
}

}  // namespace

Status View::fill(const void* element) const {
  if (!storage_) return empty_handle("tensor");
  AOTC_TRY(check_writable(*storage_));
  if (layout_.count() == 0) return {};
  AOTC_LOCK(*storage_->device);
  if (const Extent bytes = extent_of(layout_); layout_.is_contiguous() && (bytes.begin | bytes.end) % 4 == 0)
    if (const auto pattern = word_pattern(element, layout_.dtype->size))
      return storage_->device->backend->fill(*storage_->memory, bytes, *pattern);
  AOTC_ASSIGN(value, stage(storage_->device, *layout_.dtype, {}, element, size_t(layout_.dtype->size)));
  AOTC_ASSIGN(repeated, value.expand(layout_.dims()));
  return copy_strided(repeated, *this);
}

Status View::copy_from(const View& source) const {
  AOTC_TRY(check_copy(source.storage(), source.layout_, storage(), layout_));
  if (self_overlap(layout_) != Overlap::no)
    return fail(Code::overlap,
                {"copy: the target ", detail::describe(layout_), " overlaps itself, so the result is not defined"});
  AOTC_LOCK(*storage_->device);
  if (shares_memory(source.storage(), storage())) {
    const Layout from = absolute_layout(source), to = absolute_layout(*this);
    if (same_elements(from, to)) return {};
    if (overlap(from, to) != Overlap::no) {
      AOTC_ASSIGN(snapshot, allocate(storage_->device, *layout_.dtype, layout_.dims(), Placement::device));
      AOTC_TRY(copy_strided(source, snapshot));
      const int64_t dispatches = storage_->device->backend->stats().dispatches;
      return storage_->device->backend->whole_or_lost(dispatches, copy_strided(snapshot, *this));
    }
  }
  return copy_strided(source, *this);
}

Status View::write(const void* host, size_t size) const {
  if (!storage_) return empty_handle("tensor");
  AOTC_TRY(check_host_size(layout_, size));
  if (size == 0) return {};
  AOTC_LOCK(*storage_->device);
  Memory& memory = *storage_->memory;
  Backend& backend = *storage_->device->backend;
  const HostRuns runs(layout_);
  if (memory.host && runs.are_fast() && self_overlap(layout_) == Overlap::no && !backend.is_recording() &&
      backend.is_idle(memory)) {
    runs.scatter(host, memory.host);
    return {};
  }
  // Staging keeps the order with launches in flight, without waiting for them.
  AOTC_ASSIGN(staged, stage(storage_->device, *layout_.dtype, layout_.dims(), host, size));
  return from_host(*storage_, [&] { return copy_from(staged); });
}

Status View::read(void* host, size_t size) const {
  if (!storage_) return empty_handle("tensor");
  AOTC_TRY(check_host_size(layout_, size));
  if (size == 0) return {};
  AOTC_LOCK(*storage_->device);
  Memory& memory = *storage_->memory;
  AOTC_TRY(storage_->device->check_not_recording("read a tensor"));
  const HostRuns runs(layout_);
  if (!memory.host || !runs.are_fast() || memory.app_uses) {
    AOTC_ASSIGN(staged, allocate(storage_->device, *layout_.dtype, layout_.dims(), Placement::staging));
    AOTC_TRY(copy_strided(*this, staged));
    const Unlocked others_may_work(&storage_->device->mutex);
    return staged.read(host, size);
  }
  AOTC_TRY(storage_->device->wait(memory.last_use, UINT64_MAX).status());
  runs.gather(memory.host, host);
  return {};
}

}  // namespace aotc
