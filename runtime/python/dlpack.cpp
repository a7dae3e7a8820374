// Tensors from and to DLPack capsules. The protocol around them is in aotc_runtime._dlpack.
#include "dlpack.hpp"

#include <functional>
#include <mutex>

#include "dlpack_layout.hpp"

namespace aotc::python {
namespace {

// A producer's deleter may take or drop the GIL. Under a device's lock that could deadlock, so it runs later.
class Returns {
 public:
  static Returns& instance() {
    static Returns* const returns = new Returns;
    return *returns;
  }

  void add(std::function<void()> deleter) {
    const std::lock_guard lock(mutex_);
    deleters_.push_back(std::move(deleter));
    if (is_scheduled_ || !Py_IsInitialized()) return;
    is_scheduled_ = Py_AddPendingCall([](void*) { return instance().run(true), 0; }, nullptr) == 0;
  }

  void run(bool is_scheduled_call) {
    std::vector<std::function<void()>> due;
    {
      const std::lock_guard lock(mutex_);
      due.swap(deleters_);
      is_scheduled_ &= !is_scheduled_call;
    }
    for (const auto& deleter : due) deleter();
  }

 private:
  std::mutex mutex_;
  std::vector<std::function<void()>> deleters_;
  bool is_scheduled_ = false;
};

// Copies the bytes that the layout spans, and keeps its strides and offset.
View upload(const Device& device, const char* data, Layout layout) {
  if (layout.count() == 0) return check(device.allocate(*layout.dtype, layout.dims(), false));
  const int64_t begin = detail::extent_of(layout).begin, end = detail::extent_of(layout).end;
  const int64_t start = std::min<int64_t>(begin, 0);
  const View bytes = check(device.allocate(dtypes::uint8, {end - start}, begin > 0));
  layout.offset -= start;
  const View view = check(bytes.reinterpret(layout));
  const View spanned = check(bytes.slice(0, {begin - start}));
  check(without_gil([&] { return spanned.write(data + begin, size_t(end - begin)); }));
  return view;
}

template <class Managed> View consume(const Device& device, nb::handle capsule, bool is_stream_ordered) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  ForeignMemory memory;
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    if (managed->major != 1)
      raise(Code::unsupported, "from_dlpack: expected DLPack version 1, got " + std::to_string(managed->major));
    memory.is_read_only = managed->flags & dlpack::read_only;
  }
  const dlpack::Tensor& tensor = managed->tensor;
  const Layout layout = check(dlpack::layout_of(tensor));
  // The capsule still owns host memory, and frees it once it has been copied.
  if (tensor.device_type == dlpack::cpu || tensor.device_type == dlpack::cuda_host)
    return upload(device, static_cast<const char*>(tensor.data), layout);
  if ((tensor.device_type != dlpack::cuda && tensor.device_type != dlpack::cuda_managed) ||
      tensor.device_id != device.cuda_ordinal())
    raise(Code::invalid_argument, "from_dlpack: the capsule's memory is on another device");

  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  memory.address = uint64_t(reinterpret_cast<uintptr_t>(tensor.data));
  memory.is_stream_ordered = is_stream_ordered;
  memory.owner = std::shared_ptr<Managed>(managed, [](Managed* done) {
    if (done->deleter) Returns::instance().add([done] { done->deleter(done); });
  });
  return check(device.borrow(memory, layout));
}

View from_capsule(const Device& device, nb::handle capsule, bool is_stream_ordered) {
  return_borrowed_memory();
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::Versioned::kName))
    return consume<dlpack::Versioned>(device, capsule, is_stream_ordered);
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::Unversioned::kName))
    return consume<dlpack::Unversioned>(device, capsule, is_stream_ordered);
  raise(Code::wrong_type, "from_dlpack: __dlpack__ did not give an unused DLPack capsule");
}

template <class Managed> nb::object to_capsule(const View& view, bool is_copy) {
  struct Export {
    Managed managed;
    View view;
    std::vector<int64_t> shape, strides;
  };
  const Layout& layout = view.layout();
  auto* kept = new Export{{}, view, {layout.shape, layout.shape + layout.rank}, check(view.strides())};
  Managed& managed = kept->managed;
  // The offset goes into the pointer, since some consumers refuse any other than 0.
  managed.tensor = {reinterpret_cast<void*>(uintptr_t(device_address(view))),
                    dlpack::cuda,
                    Device::of(view).cuda_ordinal(),
                    layout.rank,
                    dlpack::type_code(*layout.dtype),
                    uint8_t(8 * layout.dtype->size),
                    1,
                    kept->shape.data(),
                    kept->strides.data(),
                    0};
  managed.context = kept;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    managed.major = 1;
    managed.flags = uint64_t(is_read_only(view)) * dlpack::read_only | uint64_t(is_copy) * dlpack::copied;
  }
  return nb::steal(PyCapsule_New(&managed, Managed::kName, [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kName)) return;  // a consumer took it
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  }));
}

nb::object export_view(View view, std::optional<uintptr_t> stream, bool is_versioned, bool copy) {
  const Device device = Device::of(view);
  if (copy) {
    if (device.is_recording()) throw nb::buffer_error("a copy would not run while this thread is recording");
    const View source = view;
    view = check(device.allocate(*source.layout().dtype, source.layout().dims(), false));
    check(view.copy_from(source));
  }
  if (is_read_only(view) && !is_versioned) throw nb::buffer_error("a read-only tensor needs DLPack 1.0");
  if (stream) check(device.hand_over(reinterpret_cast<void*>(*stream)));
  return is_versioned ? to_capsule<dlpack::Versioned>(view, copy) : to_capsule<dlpack::Unversioned>(view, copy);
}

}  // namespace

void return_borrowed_memory() { Returns::instance().run(false); }

void bind_dlpack(nb::module_& module) {
  nb::borrow<nb::class_<Device>>(module.attr("Device"))
      .def("_from_capsule", from_capsule, "capsule"_a.none(), "is_stream_ordered"_a)
      .def("_holds", [](const Device& device, const View& view) { return Device::of(view).state() == device.state(); });
  nb::borrow<nb::class_<View>>(module.attr("Tensor"))
      .def("_to_capsule", export_view, "stream"_a.none(), "is_versioned"_a, "copy"_a)
      .def("__dlpack__",
           [](nb::handle self, nb::kwargs options) { return helper("_dlpack", "export")(self, **options); })
      .def("__dlpack_device__", [](const View& view) {
        const Device device = Device::of(view);
        return device.is_cuda() ? std::pair(int(dlpack::cuda), device.cuda_ordinal())
                                : std::pair(int(dlpack::vulkan), 0);
      });
}

}  // namespace aotc::python
