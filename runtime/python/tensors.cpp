#include <algorithm>
#include <numeric>

#include "binding.hpp"

namespace aotc::python {
namespace {

Slice to_slice(nb::handle slice) {
  Py_ssize_t start, stop, step;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) == 0) return {start, stop, step};
  PyErr_Clear();
  raise(Code::invalid_argument,
        std::string("a slice takes whole numbers and a step other than 0, got ") + nb::repr(slice).c_str());
}

// numpy's basic indexing: whole numbers, slices, None, one Ellipsis, or a field's name.
View index(View view, nb::handle key) {
  if (nb::isinstance<nb::str>(key)) return check(view.field(nb::cast<std::string_view>(key)));
  const nb::tuple items = nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int unindexed = view.layout().rank, ellipses = 0;
  for (nb::handle item : items) {
    ellipses += item.is(Py_Ellipsis);
    unindexed -= !item.is(Py_Ellipsis) && !item.is_none();
  }
  if (unindexed < 0 || ellipses > 1)
    raise(Code::invalid_argument, "too many indices for a tensor of rank " + std::to_string(view.layout().rank));
  int dim = 0;
  for (nb::handle item : items) {
    if (item.is(Py_Ellipsis))
      dim += unindexed;
    else if (item.is_none())
      view = check(view.unsqueeze(dim++));
    else if (PySlice_Check(item.ptr()))
      view = check(view.slice(dim++, to_slice(item)));
    else
      view = check(view.select(dim, to_integer(item)));
  }
  return view;
}

View as_strided(const View& view, nb::handle shape, nb::handle strides, nb::handle offset) {
  return check(view.as_strided(to_integers(shape), to_integers(strides),
                               offset.is_none() ? check(view.offset()) : to_integer(offset)));
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<View>(module, "Tensor", "A strided view of device memory. Views never copy, and keep their storage alive.",
                   nb::is_weak_referenceable())
      .def_prop_ro("shape", [](const View& view) { return to_tuple(view.layout().dims()); })
      .def_prop_ro("ndim", [](const View& view) { return view.layout().rank; })
      .def_prop_ro("dtype", [](const View& view) { return to_numpy(*view.layout().dtype); })
      .def_prop_ro("strides", [](const View& view) { return to_tuple(check(view.strides())); })
      .def_prop_ro("offset", [](const View& view) { return check(view.offset()); })
      .def_prop_ro("byte_strides",
                   [](const View& view) { return to_tuple({view.layout().strides, size_t(view.layout().rank)}); })
      .def_prop_ro("byte_offset", [](const View& view) { return view.layout().offset; })
      .def_prop_ro("T",
                   [](const View& view) {
                     std::vector<int64_t> order(size_t(view.layout().rank));
                     std::iota(order.rbegin(), order.rend(), 0);
                     return check(view.permute(order));
                   })
      .def("__getitem__", index, "key"_a.none())
      .def("__len__",
           [](const View& view) {
             if (view.layout().rank == 0) throw nb::type_error("a tensor of rank 0 has no length");
             return view.layout().shape[0];
           })
      .def("__iter__", [](nb::handle self) { return helper("_transfer", "rows")(self); })
      .def("__repr__",
           [](nb::handle self) {
             return nb::str("Tensor(shape={}, dtype={})").format(self.attr("shape"), self.attr("dtype"));
           })
      .def(
          "transpose",
          [](const View& view, nb::handle a, nb::handle b) {
            return check(view.transpose(to_dimension(a), to_dimension(b)));
          },
          "a"_a, "b"_a)
      .def("permute", [](const View& view, nb::args dims) { return check(view.permute(to_integers(dims))); })
      .def("expand", [](const View& view, nb::args shape) { return check(view.expand(to_integers(shape))); })
      .def("reshape", [](const View& view, nb::args shape) { return check(view.reshape(to_integers(shape))); })
      .def("as_strided", as_strided, "shape"_a, "strides"_a, "offset"_a = nb::none())
      .def(
          "as_strided_",
          [](nb::pointer_and_handle<View> self, nb::handle shape, nb::handle strides, nb::handle offset) {
            *self.p = as_strided(*self.p, shape, strides, offset);
            return nb::borrow(self.h);
          },
          "shape"_a, "strides"_a, "offset"_a = nb::none())
      .def(
          "as_struct", [](const View& view, nb::handle dtype) { return check(view.as_struct(to_dtype(dtype))); },
          "dtype"_a)
      .def("numpy", [](nb::handle self) { return helper("_transfer", "to_numpy")(self); })
      .def("is_ready", [](const View& view) { return check(view.is_ready()); })
      .def("map", [](nb::handle self) { return helper("_transfer", "mapped_array")(self); })
      .def("_map", [](View view) { return uintptr_t(check(without_gil([&] { return view.map(); }))); })
      .def("__array__", [](nb::handle self, nb::args, nb::kwargs) { return self.attr("numpy")(); })
      .def(
          "copy_from", [](nb::handle self, nb::handle source) { helper("_transfer", "copy_into")(self, source); },
          "source"_a.none())
      .def(
          "fill",
          [](View view, nb::handle value) {
            const HostBytes element(
                helper("_values", "convert")(value, to_numpy(*view.layout().dtype), nb::tuple(), "fill"), false);
            check(view.fill(element.data()));
          },
          "value"_a.none())
      .def("_copy", [](const View& view, const View& source) { check(view.copy_from(source)); })
      .def("_copy", [](const View& view, const TextureView& source) { check(source.copy_to(view)); })
      .def("_write",
           [](View view, nb::handle array) {
             const HostBytes host(array, false);
             check(without_gil([&] { return view.write(host.data(), host.size()); }));
           })
      .def("_read",
           [](View view, nb::handle array) {
             const HostBytes host(array, true);
             check(without_gil([&] { return view.read(host.data(), host.size()); }));
           })
      .def("_reinterpret",
           [](const View& view, nb::handle dtype, nb::handle shape, nb::handle byte_strides, int64_t byte_offset) {
             const auto sizes = to_integers(shape), strides = to_integers(byte_strides);
             if (sizes.size() > kMaxRank || sizes.size() != strides.size())
               raise(Code::wrong_shape, "the array has too many dimensions");
             Layout layout{&to_dtype(dtype), int(sizes.size()), byte_offset};
             std::copy(sizes.begin(), sizes.end(), layout.shape);
             std::copy(strides.begin(), strides.end(), layout.strides);
             return check(view.reinterpret(layout));
           });
}

}  // namespace aotc::python
