# aotc replaces only the files that a manifest lists. After a `clean` has taken the manifest, the rest must go too.
if(NOT EXISTS "${folder}/manifest.json")
  file(REMOVE_RECURSE "${folder}")
endif()
