#include "enqueue.hpp"

#include "code.hpp"
#include "memory.hpp"

namespace aotc::cuda {
namespace {

CUdeviceptr address_of(const Use& buffer) { return buffer.memory->address + uint64_t(buffer.bytes.begin); }

Status enqueue(const Api& cu, const Transfer& transfer, CUstream stream) {
  const Use &source = transfer.source, &target = transfer.target;
  const auto size = size_t(target.bytes.end - target.bytes.begin);
  switch (transfer.kind) {
    case Transfer::Kind::fill:
      AOTC_CU(cuMemsetD32Async, address_of(target), transfer.pattern, size / 4, stream);
      return {};
    case Transfer::Kind::copy: AOTC_CU(cuMemcpyAsync, address_of(target), address_of(source), size, stream); return {};
    case Transfer::Kind::to_image:
      return static_cast<const Image&>(*target.memory).copy(address_of(source), transfer.box, true, stream);
    default: return static_cast<const Image&>(*source.memory).copy(address_of(target), transfer.box, false, stream);
  }
}

}  // namespace

CudaStopwatch::~CudaStopwatch() {
  for (CUevent event : events)
    if (event) cu.cuEventDestroy(event);
}

Status CudaStopwatch::create() {
  for (CUevent& event : events) {
    CUevent made = nullptr;
    AOTC_CU(cuEventCreate, &made, CU_EVENT_DEFAULT);
    event = made;
  }
  return {};
}

Status enqueue(const Api& cu, const Command& command, CUstream stream) {
  if (const auto* dispatch = std::get_if<Dispatch>(&command))
    return static_cast<const CudaPipeline&>(*dispatch->pipeline).launch(*dispatch, stream);
  if (const auto* transfer = std::get_if<Transfer>(&command)) return enqueue(cu, *transfer, stream);
  const Mark& mark = *std::get_if<Mark>(&command);
  if (mark.stopwatch) AOTC_CU(cuEventRecord, static_cast<CudaStopwatch*>(mark.stopwatch)->events[mark.is_end], stream);
  return {};
}

}  // namespace aotc::cuda
