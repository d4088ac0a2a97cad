// In the program itself, since its containers have no ASAN_OPTIONS.

// Before version 14, g++'s leak check can misread the thread-local block of a loaded library, and crash
// (google/sanitizers#1322).
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
