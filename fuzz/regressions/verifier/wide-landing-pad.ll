define i256 @f(ptr %g) personality ptr @f {
  invoke void %g() to label %done unwind label %pad
done:
  ret i256 0
pad:
  %caught = landingpad { ptr, i256 } catch ptr null
  %selector = extractvalue { ptr, i256 } %caught, 1
  ret i256 %selector
}
