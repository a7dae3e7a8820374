#include "plain_values.hpp"

namespace aotc::python {

void bind_graphs(nb::module_& module) {
  nb::class_<Cell>(module, "Cell")
      .def("__init__",
           [](Cell* self, nb::handle array) {
             const HostBytes value(array, false);
             const bool is_one = nb::cast<int>(array.attr("ndim")) == 0;
             new (self)
                 Cell{{value.data(), value.size()}, is_one ? to_dtype(array.attr("dtype")).scalar : Scalar::none};
           })
      .def(
          "set_plain",
          [](const Cell& cell, nb::handle number) {
            char bytes[8], *end = bytes;
            const bool is_plain = put_plain(number.ptr(), cell.scalar, {}, end);
            if (is_plain) cell.param.set(bytes);
            return is_plain;
          },
          "number"_a.none())
      .def("set", [](const Cell& cell, nb::handle array) {
        const HostBytes value(array, false);
        if (value.size() != cell.param.size()) raise(Code::wrong_type, "the value is not of the param's size");
        cell.param.set(value.data());
      });

  nb::class_<Graph>(module, "Graph")
      .def("end", [](const Graph& graph) { check(without_gil([&] { return graph.end(); })); })
      .def("abandon", [](Graph& graph) { graph = Graph(); })
      .def("run", [](const Graph& graph) { check(graph.run()); });
}

}  // namespace aotc::python
