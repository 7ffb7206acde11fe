@chosen = dllexport thread_local unnamed_addr ifunc void (), ptr @resolver

define internal ptr @resolver() {
  ret ptr null
}
