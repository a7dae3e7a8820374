#include "binding.hpp"

namespace aotc::python {

void bind_graphs(nb::module_& module) {
  nb::class_<AnyParam>(module, "Cell")
      .def("__init__",
           [](AnyParam* self, nb::handle array) {
             const HostBytes value(array, false);
             new (self) AnyParam(value.data(), value.size());
           })
      .def("set", [](const AnyParam& cell, nb::handle array) {
        const HostBytes value(array, false);
        if (value.size() != cell.size()) raise(Code::wrong_type, "the value is not of the param's size");
        cell.set(value.data());
      });

  nb::class_<Graph>(module, "Graph")
      .def("end", [](const Graph& graph) { check(without_gil([&] { return graph.end(); })); })
      .def("abandon", [](Graph& graph) { graph = Graph(); })
      .def("run", [](const Graph& graph) { check(graph.run()); });
}

}  // namespace aotc::python
