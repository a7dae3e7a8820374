#include "cases.hpp"
#include "watch.hpp"

int main(int, char** arguments) {
  is_cuda = std::string(arguments[2]) == "cuda";
  const long blocks = watch::live_heap_blocks();
  cases.at(arguments[1])();
  watch::before = nullptr;
  CHECK(watch::live_objects() == 0);
  CHECK(watch::live_heap_blocks() == blocks);
}
