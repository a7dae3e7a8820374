// A device, and the tensors and textures that live on it.
#pragma once

#include <chrono>

#include "aotc/graph.hpp"
#include "aotc/profiles.hpp"
#include "aotc/texture_tensor.hpp"

namespace aotc {

namespace detail {
struct DeviceState;
}

struct DeviceOptions {
  int index = -1;                    // among the driver's devices; by default the most capable
  Features features = feature::all;  // those to enable, where the device has them
  Limits limits;                     // to behave as a smaller device would
  bool staging = false;              // copy through staging memory even where the host could map a tensor
  void* stream = nullptr;            // the CUstream that a CUDA device starts on; see Device::set_stream
  Profile profile;                   // a Vulkan device offers no more than this, as in profiles::android_2022
  std::string pipeline_cache;        // the file that keeps compiled Vulkan pipelines between runs
  bool labels = false;               // name each launch for Vulkan debuggers and profilers
};

// CUDA memory that another library owns.
struct ForeignMemory {
  uint64_t address = 0;
  // Dropped, under the device's lock, once the last view and the device are done with the memory.
  std::shared_ptr<void> owner;
  bool is_read_only = false;
  // The owner reuses the memory only in the order of the device's stream, so it can be dropped with the last view.
  bool is_stream_ordered = false;
};

// Counts since the device was opened, and what it holds now.
struct Stats {
  int64_t dispatches = 0;
  int64_t barriers = 0;
  int64_t submissions = 0;
  int64_t pipelines = 0;
  int64_t compilations = 0;      // by the driver, of one form of a pipeline
  int64_t allocations = 0;       // of memory from the driver
  int64_t waits = 0;             // in which the host could block
  int64_t live_allocations = 0;  // from the driver
  int64_t live_bytes = 0;
};

// One launch, by the device's own clock.
struct Timing {
  std::string kernel;
  int64_t start_ns = 0;  // from an arbitrary moment
  int64_t duration_ns = 0;
};

// Marks the work issued before Device::submit().
class Fence {
 public:
  Fence() = default;
  Fence(std::shared_ptr<detail::DeviceState> device, uint64_t serial) : device_(std::move(device)), serial_(serial) {}

  uint64_t serial() const { return serial_; }
  Result<bool> done() const { return wait(std::chrono::nanoseconds::zero()); }
  // False when the time ran out first.
  Result<bool> wait(std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max()) const;

 private:
  std::shared_ptr<detail::DeviceState> device_;
  uint64_t serial_ = 0;
};

// A shared handle, safe to use from several threads. Whatever was made on a device keeps it open.
class Device {
 public:
  Device() = default;
  explicit Device(std::shared_ptr<detail::DeviceState> state) : state_(std::move(state)) {}

  static Result<Device> vulkan(const DeviceOptions& options = {});
  // In the primary context, which the CUDA runtime and PyTorch use too. The caller's current context is left alone.
  static Result<Device> cuda(const DeviceOptions& options = {});
  // CUDA where a device opens and no profile is given, else Vulkan.
  static Result<Device> best(const DeviceOptions& options = {});
  static Result<Device> open(std::string_view backend, const DeviceOptions& options = {});  // "vulkan" or "cuda"
  static Device of(const View& view);

  const std::shared_ptr<detail::DeviceState>& state() const { return state_; }
  std::string name() const;
  bool is_cuda() const;
  int cuda_ordinal() const;
  Features features() const;
  Limits limits() const;
  Stats stats() const;

  Result<Fence> submit() const;  // starts the work issued so far
  Status sync() const;           // and waits for it

  Result<Graph> record() const;
  bool is_recording() const;  // on this thread
  template <class T> Param<T> param(T value) const { return Param<T>(value); }

  // While timing is on, launches do not overlap.
  Status set_timing(bool is_on) const;
  // Those timed launches that have finished since the last call, in order. Does not wait.
  Result<std::vector<Timing>> timings() const;
  // Also done by prepare() and on closing, where a failure is not reported.
  Status save_pipeline_cache() const;

  // Later work goes on this CUstream, after the work issued so far. It must live for as long as it is set.
  Status set_stream(void* stream) const;
  void* stream() const;
  // Makes another CUstream wait for the work issued so far.
  Status hand_over(void* stream) const;
  // A view of foreign memory, with no copy. The layout's offset counts from the memory's address.
  Result<View> borrow(const ForeignMemory& memory, Layout layout) const;
  // Dense and row-major.
  template <class T, int N>
  Result<TensorOf<T, N>> borrow(const ForeignMemory& memory, const detail::Indices<N>& shape) const {
    return detail::typed<TensorOf<T, N>>(borrow(memory, detail::base_dtype<T>, detail::full_shape<T, N>(shape)));
  }
  Result<View> borrow(const ForeignMemory& memory, const DType& dtype, Dims shape) const;

  template <class T, int N> Result<TensorOf<T, N>> empty(const detail::Indices<N>& shape) const {
    return make<T, N>(shape, false);
  }
  template <class T, int N> Result<TensorOf<T, N>> zeros(const detail::Indices<N>& shape) const {
    return make<T, N>(shape, true);
  }
  // Zeros that the host reaches in place through map(), for upload and read-back in each frame.
  template <class T, int N> Result<TensorOf<T, N>> mapped(const detail::Indices<N>& shape) const {
    return detail::typed<TensorOf<T, N>>(allocate_mapped(detail::base_dtype<T>, detail::full_shape<T, N>(shape)));
  }
  // `host` holds every element, dense and row-major.
  template <class T, int N> Result<TensorOf<T, N>> tensor(const detail::Indices<N>& shape, Span<T> host) const {
    auto made = make<T, N>(shape, false);
    if (!made) return made;
    if (Status status = made->view().write(host.begin(), host.size() * sizeof(T)); !status.ok()) return status;
    return made;
  }
  template <class T, int N, class Pointer, class = std::enable_if_t<std::is_convertible_v<Pointer, const T*>>>
  Result<TensorOf<T, N>> tensor(const detail::Indices<N>& shape, Pointer host) const {
    size_t count = 1;
    for (int64_t size : shape) count *= size_t(size);
    return tensor<T, N>(shape, Span<T>(host, count));
  }

  // Textures start as zeros.
  template <int N> Result<RWTexture<N>> texture(const detail::Indices<N>& shape, Format format) const {
    return detail::typed<RWTexture<N>>(allocate_texture(shape, format));
  }
  template <int N, class C>
  Result<RWTexture<N>> texture(const detail::Indices<N>& shape, Format format, const C* host, size_t count) const {
    auto made = texture<N>(shape, format);
    if (!made) return made;
    if (Status status = made->copy_from(host, count); !status.ok()) return status;
    return made;
  }

  template <class T, int N>
  Result<TextureTensor<T, N>> texture_tensor(const detail::Indices<N>& shape, int packed_dim = -1) const {
    return detail::typed<TextureTensor<T, N>>(allocate_texture_view(dtype_of<T>, shape, packed_dim));
  }
  template <class T, int N>
  Result<TextureTensor<T, N>> texture_tensor(const Tensor<const T, N>& source, int packed_dim = -1) const {
    auto made = texture_tensor<T, N>(source.shape(), packed_dim);
    if (!made) return made;
    if (Status status = made->copy_from(source); !status.ok()) return status;
    return made;
  }

  // The same, for types known only at run time. `dtype` must outlive the view.
  Result<View> allocate(const DType& dtype, Dims shape, bool zeroed) const;
  Result<View> allocate_mapped(const DType& dtype, Dims shape) const;
  Result<AnyTexture> allocate_texture(Dims shape, Format format) const;
  Result<TextureView> allocate_texture_view(const DType& dtype, Dims shape, int packed_dim) const;

 private:
  template <class T, int N> Result<TensorOf<T, N>> make(const Shape<N>& outer, bool zeroed) const {
    return detail::typed<TensorOf<T, N>>(allocate(detail::base_dtype<T>, detail::full_shape<T, N>(outer), zeroed));
  }

  std::shared_ptr<detail::DeviceState> state_;
};

// The CUDA pointer to a view's first element, and 0 on Vulkan.
uint64_t device_address(const View& view);
// True only of foreign memory that was borrowed so.
bool is_read_only(const View& view);

}  // namespace aotc
