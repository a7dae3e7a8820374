// The CUDA back end: puts each command on the caller's stream, and keeps what is released until
// the device is done with it.
#include "code.hpp"
#include "cuda_graph.hpp"
#include "enqueue.hpp"
#include "memory.hpp"
#include "retired.hpp"
#include "timeline.hpp"

namespace aotc::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(void* stream) : timeline_(context_, stats_, CUstream(stream)) {}

  ~CudaBackend() override {
    if (!context_.primary) return;
    const BesideCapture scope(context_);
    timeline_.close();
    retired_.destroy_up_to(UINT64_MAX);
    captured_.clear();
    origin_.reset();
    allocator_.trim();
  }

  Status open(const DeviceOptions& options) { return context_.open(options, info_); }

  Result<Memory*> create_buffer(int64_t size, Placement placement) override {
    return create_memory([&]() -> Result<Memory*> {
      AOTC_ASSIGN(piece, allocator_.for_buffer(size, placement));
      return new Buffer(allocator_, piece);
    });
  }

  Result<Memory*> borrow_buffer(const ForeignMemory& foreign, int64_t size) override {
    auto buffer = std::make_unique<BorrowedBuffer>();
    buffer->address = foreign.address;
    buffer->footprint = size;
    buffer->owner = foreign.owner;
    if (foreign.is_stream_ordered) buffer->disposal = Resource::Disposal::at_once;
    if (retired_.empty()) return buffer.release();
    const BesideCapture scope(context_);
    if (!timeline_.is_capturing()) AOTC_TRY(collect());
    return buffer.release();
  }

  FormatSupport format_support(Format format) const override {
    return {true, sample_dtype(format).scalar == Scalar::float32, true};
  }

  Result<Memory*> create_image(int rank, const Box& box, Format format) override {
    AOTC_ASSIGN(created, create_memory([&]() -> Result<Memory*> {
                  auto image = std::make_unique<Image>(context_, stats_);
                  AOTC_TRY(image->create(rank, box, format));
                  return image.release();
                }));
    const Status status = clear(static_cast<Image&>(*created), box);
    if (status.ok()) return created;
    release(created);
    return status;
  }

  Result<uint64_t> image_handle(Memory& memory, const tables::Argument& argument) override {
    auto& image = static_cast<Image&>(memory);
    if (!image.object_for(argument)) {
      const BesideCapture scope(context_);
      AOTC_TRY(image.create_object(argument));
    }
    return image.object_for(argument);
  }

  Status check_code(const tables::Program& program) const override { return usable_images(context_, program).status(); }

  Result<Pipeline*> create_pipeline(const tables::Program& program) override {
    const BesideCapture scope(context_);
    auto pipeline = std::make_unique<CudaPipeline>(context_);
    AOTC_TRY(pipeline->load(program));
    ++stats_.pipelines;
    ++stats_.compilations;
    return pipeline.release();
  }

  Result<Replay*> bake(const Script& script) override {
    const BesideCapture scope(context_);
    auto graph = std::make_unique<CudaGraph>(cu);
    AOTC_TRY(graph->capture(script));
    return graph.release();
  }

  // The caller's own capture takes commands, but no graph.
  Result<bool> replay(Replay& replay, const Script& script) override {
    const Current scope(context_);
    if (timeline_.is_capturing()) return false;
    AOTC_TRY(timeline_.catch_up());
    auto& graph = static_cast<CudaGraph&>(replay);
    graph.last_use = timeline_.open_batch();
    for (Memory* memory : script.memories()) memory->last_use = graph.last_use;
    for (Pipeline* pipeline : graph.pipelines) pipeline->last_use = graph.last_use;
    AOTC_TRY(graph.launch(script, timeline_.stream()));
    stats_.dispatches += graph.dispatches;
    return true;
  }

  Result<Stopwatch*> next_stopwatch(Stopwatch* spare) override {
    const BesideCapture scope(context_);
    if (timeline_.is_capturing()) return nullptr;
    if (spare) return spare;
    auto stopwatch = std::make_unique<CudaStopwatch>(cu);
    AOTC_TRY(stopwatch->create());
    if (origin_) return stopwatch.release();
    AOTC_TRY(run(Mark{"", false, stopwatch.get()}));
    origin_ = std::move(stopwatch);
    return next_stopwatch(nullptr);
  }

  Result<Timing> read(Stopwatch& stopwatch) override {
    const BesideCapture scope(context_);
    const CUevent* events = static_cast<CudaStopwatch&>(stopwatch).events;
    float start_ms = 0, duration_ms = 0;
    AOTC_CU(cuEventElapsedTime, &start_ms, origin_->events[0], events[0]);
    AOTC_CU(cuEventElapsedTime, &duration_ms, events[0], events[1]);
    return Timing{stopwatch.kernel, int64_t(double(start_ms) * 1e6), int64_t(double(duration_ms) * 1e6)};
  }

  Result<uint64_t> submit() override {
    const BesideCapture scope(context_);
    return timeline_.submit();
  }

  bool finished(uint64_t batch) override {
    if (batch <= timeline_.last_finished()) return true;
    const BesideCapture scope(context_);
    return timeline_.finished(batch);
  }

  Result<bool> wait(uint64_t batch, uint64_t timeout_ns, std::recursive_mutex* lock) override {
    const BesideCapture scope(context_);
    auto result = timeline_.wait(batch, timeout_ns, lock);
    if (timeline_.is_capturing()) return result;
    retired_.destroy_up_to(timeline_.last_finished());
    // A large device can spare more, and a tensor that is made anew in each step should find its block again.
    if (timeout_ns == UINT64_MAX &&
        allocator_.idle_bytes() > std::max(kMostIdleBytes, int64_t(context_.memory_bytes / 16)))
      AOTC_TRY(reclaim());
    return result;
  }

  bool is_captured() override {
    const Current scope(context_);
    return timeline_.is_capturing();
  }

  void* stream() const override { return timeline_.stream(); }

  Status set_stream(void* stream) override {
    if (stream == timeline_.stream()) return {};
    const BesideCapture scope(context_);
    return timeline_.set_stream(CUstream(stream));
  }

  Status hand_over(void* stream) override {
    const BesideCapture scope(context_);
    return timeline_.hand_over(CUstream(stream));
  }

 private:
  Status run(const Command& command) override {
    const Current scope(context_);
    AOTC_TRY(timeline_.catch_up());
    const uint64_t batch = timeline_.open_batch();
    for_each_use(command, [&](const Use& use) { use.memory->last_use = batch; });
    const auto* dispatch = std::get_if<Dispatch>(&command);
    if (dispatch) dispatch->pipeline->last_use = batch;
    if (const auto* mark = std::get_if<Mark>(&command); mark && mark->stopwatch) mark->stopwatch->last_use = batch;
    AOTC_TRY(enqueue(cu, command, timeline_.stream()));
    stats_.dispatches += dispatch != nullptr;
    return {};
  }

  void discard(Resource* resource) override {
    switch (resource->disposal) {
      case Resource::Disposal::at_close: captured_.emplace_back(resource); break;
      case Resource::Disposal::at_once: delete resource; break;
      default: retire(resource);
    }
  }

  // The driver has no fill for arrays.
  Status clear(Image& image, const Box& box) {
    const Extent words = {0, round_up(image.footprint, 4)};
    AOTC_ASSIGN(zeros, create_buffer(words.end, Placement::device));
    Status status = run(Transfer{Transfer::Kind::fill, {}, {zeros, words, true}});
    if (status.ok())
      status = run(Transfer{Transfer::Kind::to_image, {zeros, words, false}, {&image, {}, true}, 0, box});
    release(zeros);
    return status;
  }

  // Nothing is waited for or freed during a capture.
  template <class Create> Result<Memory*> create_memory(Create create) {
    const BesideCapture scope(context_);
    const bool is_capturing = timeline_.is_capturing();
    if (!is_capturing) AOTC_TRY(collect());
    Result<Memory*> memory = create();
    if (memory.code() == Code::out_of_memory && !is_capturing) {
      AOTC_TRY(reclaim());
      memory = create();
    }
    if (!memory) return memory.status();
    if (is_capturing) (*memory)->disposal = Resource::Disposal::at_close;
    return *memory;
  }

  // Ends the batch if need be, so that there is an event to tell when the resource can go.
  void retire(Resource* resource) {
    const BesideCapture scope(context_);
    const bool is_capturing = timeline_.is_capturing();
    if (is_capturing) resource->last_use = timeline_.open_batch();
    if (!is_capturing && resource->last_use == timeline_.open_batch()) (void)timeline_.submit();  // a wait says why not
    retired_.keep(resource, timeline_.last_finished());
  }

  // Destroys what the device is done with, and waits only when much has piled up.
  Status collect() {
    if (retired_.empty()) return {};
    if (retired_.is_heavy()) AOTC_TRY(timeline_.wait(retired_.oldest_batch(), UINT64_MAX).status());
    timeline_.finished(retired_.newest_batch());
    retired_.destroy_up_to(timeline_.last_finished());
    return {};
  }

  // Waits for all work, and returns all unused memory to the driver.
  Status reclaim() {
    AOTC_TRY(timeline_.wait(timeline_.open_batch(), UINT64_MAX).status());
    retired_.destroy_up_to(timeline_.last_finished());
    allocator_.trim();
    return {};
  }

  Context context_;
  const Api& cu = context_.cu;
  Allocator allocator_{context_, stats_};
  Timeline timeline_;
  Retired retired_;
  std::unique_ptr<CudaStopwatch> origin_;            // of timings
  std::vector<std::unique_ptr<Resource>> captured_;  // released, but kept for graphs until the device closes
};

}  // namespace
}  // namespace aotc::cuda

aotc::Result<std::unique_ptr<aotc::detail::Backend>> aotc::detail::open_cuda(const DeviceOptions& options) {
  auto backend = std::make_unique<cuda::CudaBackend>(options.stream);
  AOTC_TRY(backend->open(options));
  return std::unique_ptr<Backend>(std::move(backend));
}
