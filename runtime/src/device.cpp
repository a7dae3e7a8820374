#include <algorithm>

#include "device_state.hpp"
#include "message.hpp"

namespace aotc {

using namespace detail;

static Limits stricter(Limits limits, const Limits& caps) {
  for (const LimitName& limit : kLimitNames) {
    const auto [lower, higher] = std::minmax({limits.*limit.member, caps.*limit.member});
    limits.*limit.member = limit.member == &Limits::offset_alignment ? higher : lower;
  }
  return limits;
}

DeviceState::DeviceState(std::unique_ptr<Backend> opened, const Limits& caps)
    : backend(std::move(opened)), limits(stricter(backend->info().limits, caps)) {
  std::fill_n(most_groups, 3, limits.groups_per_axis);
  most_groups[0] = std::clamp(backend->info().groups_x, limits.groups_per_axis, caps.groups_per_axis);
}

DeviceState::~DeviceState() {
  for (Pipeline* pipeline : copy_pipelines)
    if (pipeline) backend->release(pipeline);
  if (sizing_pipeline) backend->release(sizing_pipeline);
  if (backend->is_inherited()) (void)backend.release();  // closing would wait for the parent's threads
}

Status DeviceState::check_not_recording(const char* action) {
  AOTC_LOCK(*this);
  if (!backend->is_recording()) return {};
  return fail(Code::invalid_argument,
              {"cannot ", action, " while this thread is recording, as nothing recorded has run"});
}

Result<bool> DeviceState::wait(uint64_t batch, uint64_t timeout_ns) {
  AOTC_ASSIGN(is_over, backend->wait(batch, timeout_ns, &mutex));
  if (is_over) AOTC_TRY(take_faults());
  return is_over;
}

Status DeviceState::take_faults() { return backend->lost_work().ok() ? faults.take() : backend->lost_work(); }

Status detail::refuse_inherited() {
  return {Code::device_lost,
          "the device was opened before this process was forked, and works only in the parent; "
          "open it after the fork, or start the process anew (multiprocessing's \"spawn\")"};
}

Storage::~Storage() {
  const Lock lock(*device);
  device->backend->release(memory);
}

Result<View> detail::allocate(const std::shared_ptr<DeviceState>& device, const DType& dtype, Dims shape,
                              Placement placement) {
  AOTC_ASSIGN(layout, dense_layout(dtype, shape));
  AOTC_LOCK(*device);
  AOTC_ASSIGN(memory, device->backend->create_buffer(byte_count(layout), placement));
  auto storage = std::make_shared<Storage>(device, memory, byte_count(layout));
  if (const Script* script = device->backend->script()) storage->blank_in = script->serial;
  return View(std::move(storage), layout);
}

#ifndef AOTC_WITH_VULKAN
Result<std::unique_ptr<Backend>> detail::open_vulkan(const DeviceOptions&) {
  return fail(Code::no_device, {"this runtime was built without Vulkan (AOTC_WITH_VULKAN)"});
}
#endif
#ifndef AOTC_WITH_CUDA
Result<std::unique_ptr<Backend>> detail::open_cuda(const DeviceOptions&) {
  return fail(Code::no_device, {"this runtime was built without CUDA (AOTC_WITH_CUDA)"});
}
#endif

Result<Device> detail::open_device(Result<std::unique_ptr<Backend>> backend, const DeviceOptions& options) {
  const Limits caps = stricter(options.limits, options.profile.limits);
  const int64_t alignment = caps.offset_alignment;
  if (caps.groups_per_axis < 1 || caps.buffer_range < 1024 || options.limits.offset_alignment < 1 || alignment > 256 ||
      (alignment & (alignment - 1)))
    return fail(Code::invalid_argument, {"the limits need groups_per_axis of 1 or more, buffer_range of 1024 or more, "
                                         "and an offset_alignment that is a power of two up to 256"});
  if (!backend) return backend.status();
  return Device(std::make_shared<DeviceState>(*std::move(backend), caps));
}

Result<Device> Device::vulkan(const DeviceOptions& options) {
  if (options.stream) return fail(Code::invalid_argument, {"a stream needs a CUDA device"});
  return open_device(open_vulkan(options), options);
}

Result<Device> Device::cuda(const DeviceOptions& options) {
  if (options.profile.name) return fail(Code::invalid_argument, {"a profile needs a Vulkan device"});
  return open_device(open_cuda(options), options);
}

Result<Device> Device::best(const DeviceOptions& options) {
  if (options.profile.name) return vulkan(options);
  auto first = cuda(options);
  if (first || options.stream) return first;
  auto second = vulkan(options);
  if (second.code() != Code::no_device) return second;
  return fail(Code::no_device, {first.message(), "; and ", second.message()});
}

Result<Device> Device::open(std::string_view backend, const DeviceOptions& options) {
  if (backend == "cuda") return cuda(options);
  if (backend == "vulkan") return vulkan(options);
  return fail(Code::no_device, {"there is no back end '", backend, "'; choose 'cuda' or 'vulkan'"});
}

Device Device::of(const View& view) { return view.storage() ? Device(view.storage()->device) : Device(); }

bool Device::is_cuda() const { return state_ && state_->backend->info().target == tables::Target::ptx; }
int Device::cuda_ordinal() const { return is_cuda() ? state_->backend->info().index : -1; }
std::string Device::name() const { return state_ ? state_->backend->info().name : std::string(); }
Features Device::features() const { return state_ ? state_->backend->info().features : 0; }
Limits Device::limits() const { return state_ ? state_->limits : Limits(); }

Stats Device::stats() const {
  if (!state_) return {};
  const Lock lock(*state_);
  return state_->backend->stats();
}

Result<View> Device::allocate(const DType& dtype, Dims shape, bool zeroed) const {
  if (!state_) return empty_handle("device");
  AOTC_ASSIGN(view, detail::allocate(state_, dtype, shape, Placement::device));
  if (Storage& storage = *view.storage(); zeroed && storage.size > 0)
    AOTC_TRY(from_host(
        storage, [&] { return state_->backend->fill(*storage.memory, {0, (storage.size + 3) & ~int64_t(3)}, 0); }));
  return view;
}

Result<Fence> Device::submit() const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  AOTC_TRY(state_->check_not_recording("submit or wait"));
  AOTC_ASSIGN(batch, state_->backend->submit());
  return Fence(state_, batch);
}

Status Device::sync() const {
  AOTC_ASSIGN(fence, submit());
  return fence.wait().status();
}

Status Device::save_pipeline_cache() const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  return state_->backend->save_pipeline_cache();
}

Status Device::set_stream(void* stream) const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  return state_->backend->set_stream(stream);
}

void* Device::stream() const {
  if (!state_) return nullptr;
  const Lock lock(*state_);
  return state_->backend->stream();
}

Status Device::hand_over(void* stream) const {
  if (!state_) return empty_handle("device");
  AOTC_LOCK(*state_);
  return state_->backend->hand_over(stream);
}

Result<View> Device::borrow(const ForeignMemory& memory, Layout layout) const {
  if (!state_) return empty_handle("device");
  constexpr auto kAddresses = uint64_t(kMostBytes);
  if (layout.rank < 0 || layout.rank > kMaxRank || memory.address >= kAddresses ||
      uint64_t(layout.offset) >= kAddresses)
    return fail(Code::invalid_argument, {"borrow: the rank, address or offset is out of range"});
  layout.offset += int64_t(memory.address);
  AOTC_TRY(check_layout(layout, kMostBytes));
  if (!memory.address && layout.count() != 0) return fail(Code::invalid_argument, {"borrow: the address is null"});

  // Alignment is judged by offsets, so the storage starts where every scalar is aligned.
  const Extent extent = layout.count() ? extent_of(layout) : Extent{layout.offset, layout.offset};
  const int64_t start = std::min(extent.begin, int64_t(memory.address)) & -8;
  ForeignMemory whole = memory;
  whole.address = uint64_t(start);
  layout.offset -= start;
  AOTC_LOCK(*state_);
  AOTC_ASSIGN(buffer, state_->backend->borrow_buffer(whole, extent.end - start));
  auto storage = std::make_shared<Storage>(state_, buffer, extent.end - start);
  storage->is_read_only = memory.is_read_only;
  return View(std::move(storage), layout);
}

Result<View> Device::borrow(const ForeignMemory& memory, const DType& dtype, Dims shape) const {
  AOTC_ASSIGN(layout, dense_layout(dtype, shape));
  return borrow(memory, layout);
}

uint64_t device_address(const View& view) {
  return view.storage() && view.storage()->memory->address ? uint64_t(absolute_layout(view).offset) : 0;
}

bool is_read_only(const View& view) { return view.storage() && view.storage()->is_read_only; }

Result<bool> Fence::wait(std::chrono::nanoseconds timeout) const {
  if (!device_) return empty_handle("fence");
  const bool forever = timeout == std::chrono::nanoseconds::max();
  AOTC_LOCK(*device_);
  return device_->wait(serial_, forever ? UINT64_MAX : uint64_t(std::max<int64_t>(timeout.count(), 0)));
}

}  // namespace aotc
